// Keeps the address in step with the view, sends forms, and gives the desk its keys.
(() => {
  const tell = (name, value) => Shiny.setInputValue(name, value, { priority: "event" });
  const all = (selector, scope = document) => [...scope.querySelectorAll(selector)];

  // Addresses. A link within the desk needs no new session.
  const show = (address) => {
    history.pushState(null, "", address);
    scrollTo(0, 0);
  };
  const go = (address) => {
    show(address);
    tell("address", location.search);
  };
  addEventListener("popstate", () => tell("address", location.search));
  Shiny.addCustomMessageHandler("address", (message) => show(message.address));

  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="?"]');
    if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault();
      go(link.getAttribute("href"));
    }
    const proposal = event.target.closest("[data-fills]");
    if (proposal) {
      fill(document.getElementById(proposal.dataset.fills), proposal.value);
      document.getElementById("note").focus();
    }
  });

  // Forms.
  document.addEventListener("submit", (event) => {
    event.preventDefault();
    const form = event.target;
    const data = new FormData(form);
    if (form.dataset.address) return go(`${form.dataset.address}&${new URLSearchParams(data)}`);
    tell(form.dataset.input, {
      ...Object.fromEntries(data),
      action: event.submitter.value,
      ticked: data.getAll("ticked"),
      typed: Object.fromEntries(all(".right", form).map((one) => [one.dataset.column, one.value])),
    });
  });

  // A colleague's decision redraws the page, so what is being entered has to be put back.
  const drafts = new Map();
  const unfolded = new Set();
  let focused = null;
  const about = (field) => `${field.form?.dataset.about} ${field.id}`;
  const fill = (field, value) => {
    field.value = value;
    drafts.set(about(field), value);
  };
  document.addEventListener("input", ({ target }) => {
    if (target.id === "reviewer") localStorage.setItem("reviewer", target.value);
    if (target.form) drafts.set(about(target), target.type === "checkbox" ? target.checked : target.value);
  });
  document.addEventListener("toggle", ({ target }) => unfolded[target.open ? "add" : "delete"](target.id), true);
  document.addEventListener("focusin", ({ target }) => (focused = target.form ? about(target) : null));
  Shiny.addCustomMessageHandler("recorded", (message) => {
    drafts.clear();
    focused = null;
    all("form[data-input]").forEach((form) => form.reset());
  });

  const restore = (element) => {
    const reviewer = element.querySelector("#reviewer");
    if (reviewer) reviewer.value = localStorage.getItem("reviewer") ?? reviewer.value;
    all("details", element).forEach((details) => (details.open ||= unfolded.has(details.id)));
    const fields = all("input[id]", element).filter((field) => field.form);
    for (const field of fields.filter((field) => drafts.has(about(field)))) {
      field[field.type === "checkbox" ? "checked" : "value"] = drafts.get(about(field));
    }
    const resumed = fields.find((field) => about(field) === focused);
    // On a phone, this would bring up the keyboard over the flags.
    const first = matchMedia("(hover: hover)").matches && element.querySelector("#decide .right");
    if (document.activeElement === document.body) (resumed || first || null)?.focus({ preventScroll: true });
  };
  new MutationObserver((changes) => {
    const outputs = changes.map((change) => change.target);
    new Set(outputs.filter((target) => target.matches?.(".shiny-html-output"))).forEach(restore);
  }).observe(document.documentElement, { childList: true, subtree: true });

  // Keys.
  document.addEventListener("keydown", (event) => {
    const form = event.target.closest?.("#decide");
    if (event.key === "Enter" && form && event.target.matches("input")) {
      event.preventDefault();
      const isCorrection = all(".right", form).some((field) => field.value.trim());
      if (!event.repeat) form.querySelector(isCorrection ? "button[value=correct]" : ".deciding button").click();
    }
    if (!event.altKey || event.ctrlKey) return;
    if (event.code === "KeyP" && document.querySelector("[data-proposed]")) {
      event.preventDefault();
      all("[data-proposed]").forEach((field) => fill(field, field.dataset.proposed));
      document.getElementById("note").focus();
    }
    const control = all("[data-key]").find((one) => `Key${one.dataset.key}` === event.code);
    if (control) {
      event.preventDefault();
      control.click();
    }
  });
})();
