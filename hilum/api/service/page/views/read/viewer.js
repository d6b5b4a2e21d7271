// The image: zoom, pan, window and the heat map.

import { byId, isPressed, press } from "../../dom.js";

const canvas = byId("picture");
const [level, width, invert, heat] = ["level", "width", "invert", "heat"].map(byId);
const MOST_ZOOM = 16;

let image = null; // { samples, data, canvas }
let overlay = null; // { data, canvas, found }
let view = { zoom: 1, x: 0, y: 0 }; // x and y: the image's centre, from the stage's
let [windowed, drawing] = [false, false];
const pointers = new Map();

export function bytes(base64) {
  const text = atob(base64);
  const result = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) result[n] = text.charCodeAt(n);
  return result;
}

function surface({ columns, rows }) {
  return { canvas: new OffscreenCanvas(columns, rows), data: new ImageData(columns, rows) };
}

const samplesOf = (raster) => new Uint16Array(bytes(raster.samples).buffer);

export function showImage(raster) {
  image = raster && { ...surface(raster), samples: samplesOf(raster) };
  byId("tools").disabled = !image;
  press(invert, false);
  showHeat(null);
  reset();
}

/** Every map has a hottest spot, even of a finding that is not there, so one that is not called is drawn faint. */
export function showHeat(raster, found) {
  overlay = raster && { ...surface(raster), found };
  if (overlay) {
    // The cooler part stays clear, so that the anatomy there can be read.
    samplesOf(raster).forEach((sample, n) => {
      const warmth = Math.max(0, (sample / 65535 - 0.45) / 0.55);
      overlay.data.data.set([215 + 40 * warmth, 60 + 150 * warmth ** 2, 50, 125 * Math.min(1, 1.6 * warmth)], 4 * n);
    });
    overlay.canvas.getContext("2d").putImageData(overlay.data, 0, 0);
  }
  redraw();
}

export function reset() {
  view = { zoom: 1, x: 0, y: 0 };
  [level.value, width.value] = [50, 100];
  rewindow();
}

/** Keeps the point (x, y), from the stage's centre, where it is. */
export function zoom(factor, x = 0, y = 0) {
  const next = Math.min(MOST_ZOOM, Math.max(0.5, view.zoom * factor));
  const change = next / view.zoom;
  view = { zoom: next, x: x + (view.x - x) * change, y: y + (view.y - y) * change };
  redraw();
}

export function adjustWindow(brighter, wider) {
  level.valueAsNumber -= brighter;
  width.valueAsNumber += wider;
  rewindow();
}

function rewindow() {
  windowed = false;
  redraw();
}

function applyWindow() {
  const [span, inverted] = [width.value / 100, isPressed(invert)];
  const low = level.value / 100 - span / 2;
  const greys = Uint8ClampedArray.from({ length: 65536 }, (_, sample) => (255 * (sample / 65535 - low)) / span);
  const { samples, data: { data } } = image;
  for (let n = 0, at = 0; n < samples.length; n++, at += 4) {
    data[at] = data[at + 1] = data[at + 2] = inverted ? 255 - greys[samples[n]] : greys[samples[n]];
    data[at + 3] = 255;
  }
  image.canvas.getContext("2d").putImageData(image.data, 0, 0);
  windowed = true;
}

function redraw() {
  if (!drawing) requestAnimationFrame(draw);
  drawing = true;
}

function draw() {
  drawing = false;
  const [across, down] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [across * devicePixelRatio, down * devicePixelRatio];
  const heated = image && overlay && isPressed(heat);
  byId("corner-heat").textContent = heated ? `Where the detector looked for\n${overlay.found.name}${overlay.found.called ? "" : " (not called)"}` : "";
  byId("corner-display").textContent = image ? `Zoom ${view.zoom.toFixed(1)}×\nL ${level.value}%  W ${width.value}%` : "";
  if (!image) return;
  if (!windowed) applyWindow();
  const scale = view.zoom * Math.min(across / image.canvas.width, down / image.canvas.height);
  const [wide, high] = [image.canvas.width * scale, image.canvas.height * scale];
  const place = [(across - wide) / 2 + view.x, (down - high) / 2 + view.y, wide, high];
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.imageSmoothingQuality = "high";
  context.drawImage(image.canvas, ...place);
  if (!heated) return;
  context.globalAlpha = overlay.found.called ? 1 : 0.4;
  context.drawImage(overlay.canvas, ...place);
}

const fromCentre = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-Math.sign(event.deltaY) * Math.min(0.2, Math.abs(event.deltaY) / 100)), ...fromCentre(event));
}, { passive: false });

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, fromCentre(event));
};
canvas.onlostpointercapture = (event) => pointers.delete(event.pointerId);
canvas.onpointermove = (event) => {
  if (!pointers.has(event.pointerId)) return;
  const [[oldX, oldY], [x, y]] = [pointers.get(event.pointerId), fromCentre(event)];
  const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  if (other) {
    zoom(Math.hypot(x - other[0], y - other[1]) / Math.hypot(oldX - other[0], oldY - other[1]) || 1, ...other);
  } else if (event.buttons === 2 || event.shiftKey) {
    // The sliders hold whole numbers, so a slow drag is gathered until it makes a step.
    const [brighter, wider] = [Math.trunc((oldY - y) / 5), Math.trunc((x - oldX) / 3)];
    pointers.set(event.pointerId, [oldX + 3 * wider, oldY - 5 * brighter]);
    return adjustWindow(brighter, wider);
  } else {
    view = { ...view, x: view.x + x - oldX, y: view.y + y - oldY };
    redraw();
  }
  pointers.set(event.pointerId, [x, y]);
};
canvas.oncontextmenu = (event) => event.preventDefault();
canvas.ondblclick = byId("fit").onclick = reset;
byId("zoom-in").onclick = () => zoom(1.25);
byId("zoom-out").onclick = () => zoom(0.8);
level.oninput = width.oninput = rewindow;
for (const button of [invert, heat]) {
  button.onclick = () => {
    press(button, !isPressed(button));
    rewindow();
  };
}
new ResizeObserver(redraw).observe(canvas);
