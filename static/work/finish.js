const byId = (id) => document.getElementById(id);

/** Shows what ends a visit: a code, a link back to where the worker came from, or a form. */
export function offerFinish({ code, url, fields }) {
  const [form, link] = [byId("hand-in"), byId("go-back")];
  const isForm = Object.keys(fields).length > 0;
  byId("completion").hidden = !code;
  byId("completion").querySelector("b").textContent = code;
  link.hidden = !url || isForm;
  form.hidden = !isForm;
  if (isForm) {
    form.action = url;
    const inputs = Object.entries(fields).map(([name, value]) =>
      Object.assign(document.createElement("input"), { type: "hidden", name, value }),
    );
    if (!form.querySelector("input")) form.prepend(...inputs);
  } else link.href = url;
}
