// A treemap of buttons. Area is cost.

import { fill, h } from "./dom.js";
import { dollars, folderName, shortener } from "./format.js";

const HEAD_PX = 28;
const LEAST_PX = 4;

/** The squarified layout: a strip along the short side takes branches while that makes them squarer. */
function layOut(branches, width, height) {
  const waiting = branches.filter((branch) => branch.cost_usd > 0);
  const scale = (width * height) / waiting.reduce((sum, branch) => sum + branch.cost_usd, 0);
  const boxes = [];
  let [x, y] = [0, 0];
  while (waiting.length && Math.min(width - x, height - y) >= 1) {
    const isColumn = width - x > height - y;
    const side = isColumn ? height - y : width - x;
    const areas = waiting.map((branch) => branch.cost_usd * scale);
    const depthOf = (length) => areas.slice(0, length).reduce((sum, area) => sum + area) / side;
    const stretch = (area, depth) => Math.max(area / depth ** 2, depth ** 2 / area);
    const worst = (length) => Math.max(...areas.slice(0, length).map((area) => stretch(area, depthOf(length))));
    let length = 1;
    while (length < areas.length && worst(length + 1) <= worst(length)) length++;
    const depth = depthOf(length);
    let along = 0;
    for (const [at, branch] of waiting.splice(0, length).entries()) {
      const extent = areas[at] / depth;
      boxes.push([branch, ...(isColumn ? [x, y + along, depth, extent] : [x + along, y, extent, depth])]);
      along += extent;
    }
    if (isColumn) x += depth;
    else y += depth;
  }
  return boxes.filter(([, , , across, down]) => Math.min(across, down) >= LEAST_PX);
}

/** `open` gets the keys that lead to the branch that was clicked, or for a leaf to its parent. */
export function treemap(branches, colourOf, open) {
  function tiles(siblings, keys, across, down) {
    const short = shortener(siblings.map((branch) => branch.key));
    return layOut(siblings, across, down).map(([branch, x, y, width, height]) => {
      const path = [...keys, branch.key];
      const nests = branch.children.length > 0 && width > 130 && height > 3 * HEAD_PX;
      const place = { "--x": `${x}px`, "--y": `${y}px`, "--width": `${width}px`, "--height": `${height}px` };
      const title = `${path.join(" › ")}: ${dollars(branch.cost_usd)}`;
      const amount = (nests || (height > 46 && width > 60)) && h("span.amount", dollars(branch.cost_usd));
      return h(
        nests ? ".tile.nests" : ".tile",
        { ...place, "--colour": keys.length ? null : colourOf(branch), "data-depth": keys.length },
        h(
          "button",
          // The list beside the map has the same branches, in an order that suits a keyboard.
          { title, "aria-label": title, tabindex: -1, onclick: () => open(branch.children.length ? path : keys) },
          width > 44 && height > 26 && [h("span.clip", (width > 150 ? short : folderName)(branch.key)), amount],
        ),
        nests && h(".within", tiles(branch.children, path, width - 8, height - HEAD_PX - 4)),
      );
    });
  }
  const map = h(".treemap");
  new ResizeObserver(() => fill(map, tiles(branches, [], map.clientWidth, map.clientHeight))).observe(map);
  return map;
}
