// Draws figures, passes clicks on tables and points to the server, and keeps the address.
(() => {
  const tell = (name, value) => Shiny.setInputValue(name, value, { priority: "event" });
  // SVG is sharper, but slow past a few thousand points.
  const MOST_AS_SVG = 4000;
  let webGl;
  const hasWebGl = () => (webGl ??= Boolean(document.createElement("canvas").getContext("webgl")));

  class Plotted extends Shiny.OutputBinding {
    find(scope) {
      return $(scope).find(".plotted");
    }

    async renderValue(element, figure) {
      if (!figure) return Plotly.purge(element);
      const points = figure.data.reduce((sum, trace) => sum + (trace.text?.length ?? 0), 0);
      if (points > MOST_AS_SVG && hasWebGl()) {
        figure.data.forEach((trace) => (trace.type = "scattergl"));
      }
      const first = !element.data;
      await Plotly.react(element, figure.data, figure.layout, {
        responsive: true,
        displaylogo: false,
        displayModeBar: true,
        modeBarButtons: [["toImage", "zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]],
        toImageButtonOptions: { filename: element.id, scale: 2 },
      });
      if (first) {
        element.on("plotly_click", ({ points: [point] }) => {
          if (point.customdata) tell("clicked_row", point.customdata[0]);
        });
      }
      element.dispatchEvent(new Event("drawn", { bubbles: true }));
    }

    onValueError(element) {
      Plotly.purge(element);
    }
  }
  Shiny.outputBindings.register(new Plotted(), "dq_hb.plotted");

  // A table is replaced whole, so the keyboard's place in it has to be put back.
  let focusedId;
  const refocus = () => {
    if (document.activeElement === document.body) document.getElementById(focusedId)?.focus();
  };
  document.addEventListener("click", ({ target }) => {
    const { row, sort } = target.dataset;
    if (row || sort) focusedId = target.id;
    else if (!target.closest(".modal")) focusedId = null;
    if (row) tell("clicked_row", row);
    if (sort) tell(target.closest("[data-sorted-by]").dataset.sortedBy, sort);
  });
  $(document).on("shiny:value hidden.bs.modal", () => setTimeout(refocus, 50));

  // The second click of a double click would decide again, or open what was under the dialog.
  document.addEventListener(
    "click",
    (event) => {
      if (event.detail > 1 && event.target.closest(".modal-footer, [data-row]")) event.stopPropagation();
    },
    true,
  );

  Shiny.addCustomMessageHandler("tuning-address", ({ query }) => history.replaceState(null, "", query));

  // The server refuses a file that is too large, but only this can say so before it is sent.
  document.addEventListener(
    "change",
    (event) => {
      const file = event.target.files?.[0];
      const { limit, tooLarge } = event.target.closest("[data-limit]")?.dataset ?? {};
      if (file?.size > limit) {
        event.stopPropagation();
        event.target.value = "";
        tell(tooLarge, file.name);
      }
    },
    true,
  );
})();
