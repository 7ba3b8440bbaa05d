// Chart.js in the page's colours.

import { h } from "./dom.js";

const { Chart } = globalThis;

/** A canvas knows no style sheet, so a colour is first resolved by an element. */
export function resolve(colour) {
  const probe = document.body.appendChild(h("i.probe", { "--colour": colour }));
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

export function hatching() {
  const tile = new OffscreenCanvas(6, 6).getContext("2d");
  tile.strokeStyle = resolve("var(--muted)");
  tile.lineWidth = 1.2;
  tile.stroke(new Path2D("M-1 1l2-2M0 6l6-6M5 7l2-2"));
  return tile.createPattern(tile.canvas, "repeat");
}

/** `x` and `y` are merged into the axes, and `tick` writes a value of y. `tooltip` holds Chart.js's callbacks. */
export function chart(description, { type, labels, datasets, x, y, tick, tooltip, options, plugins }) {
  const canvas = h("canvas", { role: "img", "aria-label": description });
  const frame = h(".chart", canvas);
  const [color, line] = [resolve("var(--muted)"), resolve("var(--line)")];
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  frame.chart = new Chart(canvas, {
    type,
    plugins,
    data: { labels, datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      scales: {
        x: {
          grid: { display: false },
          border: { color: line },
          ...x,
          ticks: { color, maxRotation: 0, autoSkipPadding: 28, ...x?.ticks },
        },
        y: {
          beginAtZero: true,
          grid: { color: line },
          border: { display: false },
          ticks: { color, maxTicksLimit: 6, callback: tick },
          ...y,
        },
      },
      plugins: {
        legend: { display: false },
        tooltip: {
          callbacks: tooltip,
          filter: (item) => item.parsed.y > 0,
          itemSort: (one, other) => other.datasetIndex - one.datasetIndex,
          backgroundColor: "#16161df2",
          padding: 10,
          boxPadding: 5,
          bodySpacing: 4,
        },
      },
      ...options,
    },
  });
  return frame;
}

/** Fades all series but one, or with no `position` none. A series can so be found without telling colours apart. */
export function spotlight({ chart }, position) {
  chart.data.datasets.forEach((dataset, at) => {
    dataset.ownColour ??= dataset.backgroundColor;
    dataset.backgroundColor = position == null || at === position ? dataset.ownColour : resolve("var(--line)");
  });
  chart.update();
}

/** The attributes that make an element spotlight a series while it has the pointer or the focus. */
export function spotlighting(frame, position) {
  const [on, off] = [() => spotlight(frame, position), () => frame.isConnected && spotlight(frame)];
  return { onmouseenter: on, onfocus: on, onmouseleave: off, onblur: off };
}

export function dropUnseenCharts() {
  for (const one of Object.values(Chart.instances)) if (!one.canvas.isConnected) one.destroy();
}
