// The numbers of a co-occurring pair: how each is written, and what it means.

import { count, percent } from "../../format.js";

export const MEASURES = {
  probability: { write: percent, meaning: "the share of its studies that also have the other finding" },
  lift: { write: (lift) => `${lift.toFixed(lift < 10 ? 1 : 0)}×`, meaning: "how many times commoner the other finding is beside it" },
  weight: { write: (weight) => weight.toFixed(2), meaning: "the pair's count, scaled from its least to its greatest" },
  count: { write: count, meaning: "studies with both findings" },
};

/** From 0 to 1 for the strongest in view. Lift runs from -1, for a quarter of the usual, to 1, for four times. */
export function strength(measure, value, greatest) {
  if (measure === "lift") return Math.max(-1, Math.min(1, Math.log2(value) / 2));
  return greatest ? Math.sqrt(value / greatest) : 0;
}
