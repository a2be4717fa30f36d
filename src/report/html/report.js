// Values under the pointer, and zoom. The page is complete without this: it only redraws what plot.c drew.
"use strict";

const WIDTH = 2000, HEIGHT = 400, MOST_TIME_TICKS = 8, LEAST_DRAG_PIXELS = 4;
const TIME_UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
const TIME_STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600,
                    43200, 86400, 172800, 432000, 864000, 2592000];

const numberText = (value) => value.toLocaleString("en-US", { maximumFractionDigits: value < 10 ? 1 : 0 });

const FORMATS = {
  bytes(value) {
    const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
    let unit = 0;
    for (; value >= 1023.5 && unit + 1 < units.length; unit++) value /= 1024;
    return `${value.toFixed(unit === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${units[unit]}`;
  },
  count: numberText,
  rate: (value) => `${numberText(value)}/s`,
  milliseconds: (value) => `${Number(value.toPrecision(3))} ms`,
  share: (value) => `${Math.round(value * 100)}%`,
};

function timeText(seconds) {
  const parts = [];
  let hundredths = Math.round(seconds * 100);
  for (const [size, name] of TIME_UNITS) {
    const count = size === 1 ? hundredths / 100 : Math.floor(hundredths / (size * 100));
    if (count) parts.push(`${count} ${name}`);
    hundredths -= count * size * 100;
  }
  return parts.join(" ") || "0 s";
}

// The reverse of put_differences.
function valuesOf(element) {
  const unit = Number(element.dataset.unit);
  let steps = 0;
  return element.dataset.values.split(",").map((text) => (text === "" ? NaN : (steps += Number(text)) * unit));
}

function readPanel(element) {
  const areas = [...element.querySelectorAll("path")].map((path) => ({ path, values: valuesOf(path) }));
  const layers = areas.filter((area) => !area.path.classList.contains("highs")); // top first, as in the legend
  let below = [];
  for (const layer of [...layers].reverse()) {
    below = layer.levels = layer.values.map((value, i) => (value || 0) + (below[i] || 0));
  }
  const { unit, low, high } = element.dataset;
  return { areas, layers, format: FORMATS[unit], low: Number(low), high: Number(high),
           outputs: element.querySelectorAll("output"), line: element.querySelector("line") };
}

class Timeline {
  constructor(chart) {
    this.chart = chart;
    this.edges = valuesOf(chart);
    this.duration = this.edges[this.edges.length - 1];
    this.panels = [...chart.querySelectorAll(".panel")].map(readPanel);
    this.surface = chart.querySelector(".marks");
    this.cursor = Object.assign(document.createElement("div"), { className: "cursor", hidden: true });
    this.surface.append(this.cursor);
    this.surface.style.cursor = "crosshair";
    this.dragStart = null;
    this.zoom(0, this.duration);
    this.surface.onpointerdown = (event) => this.press(event);
    this.surface.onpointermove = (event) => this.point(event);
    this.surface.onpointerup = (event) => this.release(event);
    this.surface.onpointerleave = this.surface.onpointercancel = () => this.rest();
    this.surface.ondblclick = () => this.zoom(0, this.duration);
  }

  shareAt(time) {
    return (time - this.from) / (this.to - this.from);
  }

  timeAt(clientX) {
    const box = this.surface.getBoundingClientRect();
    return this.from + Math.min(Math.max((clientX - box.left) / box.width, 0), 1) * (this.to - this.from);
  }

  intervalAt(time) {
    const next = this.edges.findIndex((edge) => edge > time);
    return next < 0 ? this.edges.length - 2 : Math.max(next - 1, 0);
  }

  place(element, from, to) {
    const left = Math.max(this.shareAt(from), 0), right = Math.min(this.shareAt(to), 1);
    element.hidden = left > right + 1e-4;
    Object.assign(element.style, { left: `${left * 100}%`, width: `${Math.max(right - left, 0) * 100}%` });
  }

  drawPanel(panel) {
    const first = Math.max(this.intervalAt(this.from) - 1, 0);
    const last = Math.min(this.intervalAt(this.to) + 1, this.edges.length - 2);
    for (const { path, values, levels = values } of panel.areas) {
      const y = (i) => (HEIGHT * (panel.high - (levels[i] || 0)) / (panel.high - panel.low)).toFixed(1);
      const x = (time) => (this.shareAt(time) * WIDTH).toFixed(1);
      let outline = `M${x(this.edges[first])} ${HEIGHT}V${y(first)}`;
      for (let i = first; i <= last; i++) outline += `L${x((this.edges[i] + this.edges[i + 1]) / 2)} ${y(i)}`;
      path.setAttribute("d", `${outline}H${x(this.edges[last + 1])}V${HEIGHT}`);
    }
    if (!panel.line) return;
    panel.line.setAttribute("x1", this.shareAt(Number(panel.line.dataset.from)) * WIDTH);
    panel.line.setAttribute("x2", this.shareAt(Number(panel.line.dataset.to)) * WIDTH);
  }

  drawTimes() {
    const least = (this.to - this.from) / MOST_TIME_TICKS;
    const step = TIME_STEPS.find((candidate) => candidate >= least) || least;
    const labels = [];
    for (let tick = Math.ceil(this.from / step); tick * step <= this.to; tick++) {
      const label = Object.assign(document.createElement("span"), { textContent: timeText(tick * step) });
      label.style.left = `${this.shareAt(tick * step) * 100}%`;
      labels.push(label);
    }
    this.chart.querySelector(".times").replaceChildren(...labels);
  }

  zoom(from, to) {
    Object.assign(this, { from, to });
    this.panels.forEach((panel) => this.drawPanel(panel));
    this.drawTimes();
    for (const mark of this.surface.querySelectorAll(".mark")) {
      this.place(mark, Number(mark.dataset.from), Number(mark.dataset.to));
    }
    const isWhole = from === 0 && to === this.duration;
    this.chart.querySelector(".hint span").textContent = isWhole ? "drag to zoom" : "double-click to zoom out";
    this.rest();
  }

  showValues(heading, pick) {
    this.chart.querySelector(".hint output").textContent = heading;
    for (const panel of this.panels) {
      panel.layers.forEach((layer, i) => {
        const value = pick(layer.values);
        panel.outputs[i].textContent = Number.isFinite(value) ? panel.format(value) : "unknown";
      });
    }
  }

  rest() {
    const first = this.intervalAt(this.from), last = this.intervalAt(this.to);
    this.showValues("highest", (values) => Math.max(...values.slice(first, last + 1).filter(Number.isFinite)));
    this.chart.classList.remove("pointing");
    this.cursor.hidden = true;
    this.dragStart = null;
  }

  press(event) {
    if (event.button !== 0) return;
    this.dragStart = event.clientX;
    this.surface.setPointerCapture(event.pointerId);
  }

  point(event) {
    const time = this.timeAt(event.clientX), start = this.timeAt(this.dragStart ?? event.clientX);
    const interval = this.intervalAt(time);
    this.place(this.cursor, Math.min(start, time), Math.max(start, time));
    this.showValues(`at ${timeText(this.to - this.from > 300 ? Math.round(time) : time)}`, (values) => values[interval]);
    this.chart.classList.add("pointing");
  }

  release(event) {
    const start = this.dragStart ?? event.clientX;
    const [from, to] = [this.timeAt(start), this.timeAt(event.clientX)].sort((a, b) => a - b);
    this.dragStart = null;
    if (Math.abs(event.clientX - start) >= LEAST_DRAG_PIXELS && to - from >= TIME_STEPS[0]) this.zoom(from, to);
  }
}

document.querySelectorAll(".chart").forEach((chart) => new Timeline(chart));
