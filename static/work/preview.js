/** Stands in for the server while a researcher looks at the page, so that nothing is stored. */
export function previewServer({ questions }) {
  const answered = new Set();
  return async (call, body) => {
    if (call === "answers") answered.add(body.question);
    if (call !== "next") return { token: "preview" };
    const left = questions.filter((each) => !answered.has(each.id));
    return {
      state: left.length ? "open" : questions.length ? "done" : "wait",
      is_paused: !questions.length,
      questions: left,
      answered: questions.filter((each) => answered.has(each.id) && !each.right_answer).length,
      progress: answered.size / (questions.length || 1),
      pseudonym: "worker-1",
    };
  };
}
