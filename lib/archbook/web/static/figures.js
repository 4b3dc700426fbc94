// Replaces each figure's static panels by live ones that fit their space, and wires up its controls.
(() => {
  const DIMMED = 0.12;

  function unpack(columns) {
    const fields = Object.entries(columns).map(([name, column]) => [
      name,
      column.codes ? column.codes.map((code) => column.levels[code]) : column,
    ]);
    const first = fields[0]?.[1] ?? [];
    return first.map((_, row) => Object.fromEntries(fields.map(([name, values]) => [name, values[row]])));
  }

  const tooltip = Object.assign(document.createElement("dl"), { className: "ab-tooltip", hidden: true });
  document.body.append(tooltip);
  addEventListener("scroll", () => (tooltip.hidden = true), { passive: true });
  addEventListener("keydown", (event) => event.key === "Escape" && (tooltip.hidden = true));

  function showTooltip(_handler, event, _item, value) {
    tooltip.hidden = value == null || value === "";
    if (tooltip.hidden) return;
    const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
    const rows = typeof value === "object" ? Object.entries(value) : [["", value]];
    tooltip.replaceChildren(
      ...rows
        .filter(([, text]) => !["", "null", "undefined", "NaN"].includes(String(text)))
        .flatMap(([name, text]) => [element("dt", name === "series" ? "Series" : name), element("dd", text)]),
    );
    const left = Math.min(event.clientX + 14, document.documentElement.clientWidth - tooltip.offsetWidth - 8);
    const below = event.clientY + 14;
    const top = below + tooltip.offsetHeight < innerHeight ? below : event.clientY - tooltip.offsetHeight - 14;
    tooltip.style.transform = `translate(${Math.max(4, left)}px, ${top}px)`;
  }

  // Returns the input's value as the chart knows it, and shows it beside a slider.
  function readInput(input) {
    if (input.type === "checkbox") return input.checked;
    const options = input.dataset.options && JSON.parse(input.dataset.options);
    if (input.tagName === "SELECT") return options[input.selectedIndex];
    const shown = options ? JSON.parse(input.dataset.labels)[input.value] : input.value;
    input.nextElementSibling.textContent = shown;
    input.setAttribute("aria-valuetext", shown);
    return options ? options[input.value] : input.valueAsNumber;
  }

  class LiveFigure {
    constructor(element) {
      this.element = element;
      this.charts = [...element.querySelectorAll(".ab-chart")];
      this.legend = [...element.querySelectorAll(".ab-legend button")];
      this.inputs = [...element.querySelectorAll("[data-signal]")];
      this.views = [];
      this.isolated = null;
    }

    async start() {
      const { shared, panels, tables } = JSON.parse(this.element.querySelector("script").textContent);
      for (const [index, panel] of panels.entries()) {
        const text = JSON.stringify(panel);
        const named = Object.entries(tables).filter(([name]) => text.includes(name));
        const datasets = Object.fromEntries(named.map(([name, columns]) => [name, unpack(columns)]));
        await this.draw(this.charts[index], { ...panel, ...shared, datasets: { ...panel.datasets, ...datasets } });
      }
      for (const button of this.legend) button.addEventListener("click", () => this.isolate(button));
      for (const input of this.inputs) {
        readInput(input);
        input.addEventListener("input", () => this.setSignal(input.dataset.signal, readInput(input)));
      }
      for (const control of [...this.legend, ...this.inputs]) control.disabled = false;
      for (const button of this.element.querySelectorAll("[data-save]")) {
        button.addEventListener("click", () => archbookSave(this.element, button.dataset.save));
        button.hidden = false;
      }
      this.element.dataset.live = "true";
    }

    // The static panel stays until the live one is whole, and for good if drawing fails.
    async draw(chart, spec) {
      let width = chart.clientWidth || chart.firstElementChild.width.baseVal.value;
      const container = document.createElement("div");
      const { view, vgSpec } = await vegaEmbed(container, { ...spec, width }, {
        mode: "vega-lite",
        renderer: "svg",
        actions: false,
        defaultStyle: false,
        bind: document.createElement("div"), // Vega's own inputs, which the page's stand in for
        tooltip: showTooltip,
      });
      chart.replaceChildren(container);
      this.views.push({ view, signals: new Set(vgSpec.signals?.map((signal) => signal.name)) });
      new ResizeObserver(() =>
        requestAnimationFrame(async () => {
          if (!chart.clientWidth || chart.clientWidth === width) return;
          width = chart.clientWidth;
          await view.width(width).resize().runAsync();
          this.dim();
        }),
      ).observe(chart);
    }

    async setSignal(name, value) {
      const listening = this.views.filter(({ signals }) => signals.has(name));
      await Promise.all(listening.map(({ view }) => view.signal(name, value).resize().runAsync()));
      this.dim();
    }

    isolate(chosen) {
      this.isolated = this.isolated === chosen.dataset.series ? null : chosen.dataset.series;
      for (const button of this.legend) {
        button.setAttribute("aria-pressed", button.dataset.series === this.isolated);
      }
      this.dim();
    }

    dim() {
      for (const mark of this.element.querySelectorAll(".role-mark > *")) {
        const item = mark.__data__; // Vega's scene graph item
        const series = item?.datum?.series;
        const dimmed = this.isolated !== null && series != null && String(series) !== this.isolated;
        mark.style.opacity = dimmed ? DIMMED * (item.opacity ?? 1) : "";
        mark.style.pointerEvents = dimmed ? "none" : "";
      }
    }
  }

  (async () => {
    for (const element of document.querySelectorAll(".ab-figure")) {
      await new LiveFigure(element).start().catch(reportError);
      await new Promise((resume) => setTimeout(resume)); // let the reader scroll between figures
    }
  })();
})();
