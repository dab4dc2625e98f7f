/** Figures that follow a field as it is typed in. */

const whole = (number) => Math.round(number).toLocaleString("en");

function duration(seconds) {
  if (seconds < 90) return `${whole(seconds)} s`;
  return seconds < 90 * 60 ? `${whole(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function estimate() {
  for (const field of document.querySelectorAll("[data-seconds-each]")) {
    field.parentElement.querySelector("output").value = duration(field.value * field.dataset.secondsEach);
  }
  const outlook = document.getElementById("outlook");
  if (outlook) showOutlook(outlook, outlook.closest("form").elements);
}

function showOutlook(outlook, { budget_usd: budget, answer_price_usd: price }) {
  const points = JSON.parse(document.getElementById("forecast-points").textContent);
  const affordable = budget.value && price.value > 0 ? Math.floor(budget.value / price.value + 1e-9) : Infinity;
  const most = points.at(-1)?.answers ?? Infinity;
  const answers = Number.isFinite(affordable) ? affordable : most;
  const after = points.findIndex((each) => each.answers >= Math.min(answers, most));
  const [low, high] = [points[Math.max(0, after - 1)], points[after]];
  const share = high && high !== low ? (Math.min(answers, most) - low.answers) / (high.answers - low.answers) : 0;
  const texts = Number.isFinite(answers) && {
    accuracy: high && `${whole(100 * (low.accuracy + share * (high.accuracy - low.accuracy)))}%`,
    answers: whole(answers),
    cost: (answers * price.value).toLocaleString("en", { style: "currency", currency: "USD" }),
    time: duration(answers * outlook.dataset.seconds),
  };
  for (const cell of outlook.querySelectorAll("[data-outlook]")) cell.textContent = texts[cell.dataset.outlook] ?? "–";
}
