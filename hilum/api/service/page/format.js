export const count = (value) => value.toLocaleString("en");
export const capital = (text) => text.replace(/^./u, (first) => first.toUpperCase());
export const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(Math.abs(value) < 0.01 ? 3 : 2)}`;
export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;

/** Rare findings are called at a few hundredths, where two decimals would hide the difference. */
export const probability = (value) => value.toFixed(3);
