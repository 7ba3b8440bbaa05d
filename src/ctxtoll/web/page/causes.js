// A cause has one colour wherever it is drawn.

import { colourOf } from "./parts.js";

const POSITIONS = {
  "tool results": 0,
  "tool inputs": 1,
  floor: 2,
  thinking: 3,
  replies: 4,
  images: 5,
  "typed prompts": 6,
  "cache rebuilds": 7,
  "compaction summaries": 8,
  "reminders and attachments": 9,
};

export const causeColour = (cause) => colourOf(POSITIONS[cause] ?? null);
