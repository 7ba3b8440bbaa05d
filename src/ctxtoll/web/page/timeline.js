// One session's context over time: stacked causes, with marks above them. Subagents have a lane of their own.

import { causeColour } from "./causes.js";
import { chart, resolve } from "./charts.js";
import { dollars, fixed, moment, tokens } from "./format.js";

// Where several fall on one spot, the later one here shows.
export const MARKS = { subagent: "A", "cold start": "∗", distillation: "D", compaction: "C" };
const RADIUS = 8;

function markLanes(marks, agentLane) {
  const [ink, paper, muted] = ["var(--text)", "var(--card)", "var(--muted)"].map(resolve);
  const ordered = Object.keys(MARKS).flatMap((kind) => marks.filter((mark) => mark.kind === kind));
  return {
    afterDatasetsDraw({ ctx: pen, chartArea: area, scales }) {
      pen.save();
      Object.assign(pen, {
        font: "700 10px system-ui",
        textAlign: "center",
        textBaseline: "middle",
        strokeStyle: muted,
      });
      for (const { kind, point } of ordered) {
        const [x, y] = [
          scales.x.getPixelForValue(point + 1),
          area.top - RADIUS - 4 - (kind === "subagent" ? 0 : agentLane),
        ];
        const isMajor = kind === "compaction" || kind === "distillation";
        if (kind !== "subagent") {
          pen.setLineDash([2, 3]);
          pen.stroke(new Path2D(`M${x} ${y}V${area.bottom}`));
          pen.setLineDash([]);
        }
        pen.beginPath();
        pen.arc(x, y, RADIUS, 0, 2 * Math.PI);
        pen.fillStyle = isMajor ? ink : paper;
        pen.fill();
        pen.stroke();
        pen.fillStyle = isMajor ? paper : ink;
        pen.fillText(MARKS[kind], x, y + 0.5);
      }
      pen.restore();
    },
  };
}

/** `choose` hears the position of the band that was clicked. */
export function timelineChart({ points, bands, marks }, choose) {
  const isFew = points.length < 3; // Too few for an area to have any width.
  const agentLane = marks.some((mark) => mark.kind === "subagent") ? 2 * RADIUS + 3 : 0;
  const bandAt = (event, { scales }) => {
    const point = Math.round(scales.x.getValueForPixel(event.x)) - 1;
    let above = scales.y.getValueForPixel(event.y);
    return bands.findIndex((band) => (above -= band.tokens[point]) <= 0);
  };
  const markText = (mark) =>
    `${mark.kind}${mark.detail === mark.kind ? "" : `: ${mark.detail}`}, ${dollars(mark.cost_usd)}`;
  return chart("The context at each request, by cause. The list below has each cause's cost.", {
    type: isFew ? "bar" : "line",
    labels: points.map((_, at) => at + 1),
    datasets: bands.map((band, at) => ({
      label: band.cause,
      data: band.tokens,
      backgroundColor: resolve(causeColour(band.cause)),
      borderColor: resolve("var(--card)"),
      borderWidth: 0.5,
      pointRadius: 0,
      pointHoverRadius: 0,
      fill: at ? "-1" : "origin",
    })),
    x: { type: "linear", stacked: isFew, min: 1, max: points.length, ticks: { precision: 0 } },
    y: { stacked: true },
    tick: tokens,
    tooltip: {
      title: ([item]) => item && `Request ${fixed(item.dataIndex + 1)} · ${moment(points[item.dataIndex].at_ms)}`,
      beforeBody: ([item]) =>
        item && `${tokens(points[item.dataIndex].context_tokens)} tokens, ${dollars(points[item.dataIndex].cost_usd)}`,
      label: (item) => `${tokens(item.raw)}  ${item.dataset.label}`,
      footer: ([item]) =>
        marks
          .filter((mark) => mark.point === item?.dataIndex)
          .slice(0, 5)
          .map(markText),
    },
    plugins: [markLanes(marks, agentLane)],
    options: {
      layout: { padding: { top: 2 * RADIUS + 6 + agentLane, right: RADIUS } },
      onClick: (event, _, drawn) => bandAt(event, drawn) >= 0 && choose(bandAt(event, drawn)),
      onHover: (event, _, drawn) => drawn.canvas.classList.toggle("pointing", bandAt(event, drawn) >= 0),
    },
  });
}
