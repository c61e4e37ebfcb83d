// DM against time or period, for every listed candidate. Points grow with S/N and take their label's colour.

import { byId, counted } from "./dom.js";
import { acrossScale, dmScale } from "./scales.js";
import { about } from "./server.js";

const LEFT = 58, RIGHT = 12, TOP = 8, BOTTOM = 36;
const TICK_WIDTH = 56, TICK_HEIGHT = 15;
const MOST_DISCS = 3000;
const REACH = 14, LEAST_DRAG = 6;

export class Overview {
  #root = byId("overview");
  #canvas = this.#root.querySelector("canvas");
  #pen = this.#canvas.getContext("2d");
  #colour = (name) => getComputedStyle(this.#root).getPropertyValue(name);
  #colours = ["", ...about.labels].map((_, label) => this.#colour(`--label-${label}`));
  #list; #across; #dm; #xs; #ys; #width; #height; #current; #grip;

  /** `onZoom` gets filters by name. */
  constructor(onPick, onZoom) {
    new ResizeObserver(() => this.#list && this.draw(this.#list)).observe(this.#root);
    this.#root.onpointerdown = (event) => {
      if (event.button || !this.#list?.length) return;
      this.#grip = this.#place(event);
      this.#root.setPointerCapture(event.pointerId);
    };
    this.#root.onpointermove = (event) => {
      if (!this.#grip) return;
      const [left, top, right, bottom] = this.#box(event);
      byId("box").hidden = false;
      position(byId("box"), { left, top, width: right - left, height: bottom - top });
    };
    this.#root.onpointerup = (event) => {
      if (!this.#grip) return;
      const [left, top, right, bottom] = this.#box(event);
      if (Math.max(right - left, bottom - top) < LEAST_DRAG) this.#pickNear(left, top, onPick);
      else onZoom(this.#limits(left, top, right, bottom));
    };
    this.#root.onlostpointercapture = () => {
      this.#grip = null;
      byId("box").hidden = true;
    };
  }

  draw(list) {
    this.#list = list;
    const { clientWidth, clientHeight } = this.#root;
    if (!clientWidth) return;
    [this.#width, this.#height] = [clientWidth - LEFT - RIGHT, clientHeight - TOP - BOTTOM];
    [this.#canvas.width, this.#canvas.height] = [clientWidth, clientHeight].map((n) => n * devicePixelRatio);
    this.#pen.scale(devicePixelRatio, devicePixelRatio);
    this.#across = acrossScale(list, Math.max(this.#width / TICK_WIDTH, 3));
    this.#dm = dmScale(list, Math.max(this.#height / TICK_HEIGHT, 3));
    this.#xs = list.across.map((value) => this.#x(value));
    this.#ys = list.dm.map((value) => this.#y(value));
    if (list.length) this.#drawAxes();
    // Labelled points go on top.
    this.#colours.forEach((colour, label) => {
      this.#pen.fillStyle = colour;
      this.#pen.globalAlpha = label ? 0.9 : 0.55 * Math.min(Math.sqrt(MOST_DISCS / list.length), 1);
      for (let i = 0; i < list.length; i++) if (list.label[i] === label) this.#dot(i);
    });
    this.#pen.globalAlpha = 1;
    this.mark(this.#current);
  }

  /** After one candidate's label has changed. */
  redraw(index) {
    if (!this.#root.clientWidth) return;
    this.#pen.fillStyle = this.#colours[this.#list.label[index]];
    this.#dot(index);
  }

  mark(index) {
    this.#current = index;
    const [left, top] = [this.#xs?.[index], this.#ys?.[index]];
    byId("marker").hidden = !Number.isFinite(left + top);
    position(byId("marker"), { left, top });
  }

  #x = (value) => LEFT + this.#width * this.#across.share(value);
  #y = (value) => TOP + this.#height * (1 - this.#dm.share(value));

  #dot(index) {
    const pen = this.#pen, x = this.#xs[index], y = this.#ys[index];
    const radius = Math.min(Math.max(1.3 * Math.log2(this.#list.snr[index] / 2) || 0, 2), 8);
    if (this.#list.length > MOST_DISCS) {
      const side = this.#list.label[index] ? 4 : radius / 2;
      pen.fillRect(x - side / 2, y - side / 2, side, side);
    } else {
      pen.beginPath();
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  #drawAxes() {
    const pen = this.#pen, bottom = TOP + this.#height;
    Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle", fillStyle: "#e9ecef" });
    for (const [value] of this.#dm.ticks) pen.fillRect(LEFT, Math.round(this.#y(value)), this.#width, 1);
    for (const [value] of this.#across.ticks) pen.fillRect(Math.round(this.#x(value)), TOP, 1, this.#height);
    Object.assign(pen, { fillStyle: this.#colour("--muted"), textAlign: "right" });
    for (const [value, text] of this.#dm.ticks) pen.fillText(text, LEFT - 5, this.#y(value));
    const unplaced = this.#xs.reduce((count, x, i) => count + !Number.isFinite(x + this.#ys[i]), 0);
    const note = unplaced ? `${counted(unplaced)} without a value` : "Drag to zoom";
    pen.fillText(note, LEFT + this.#width, bottom + 26);
    pen.textAlign = "center";
    for (const [value, text] of this.#across.ticks) pen.fillText(text, this.#x(value), bottom + 10);
    pen.fillStyle = this.#colour("--ink");
    pen.fillText(this.#across.title, LEFT + this.#width / 2, bottom + 26);
    pen.rotate(-Math.PI / 2);
    pen.fillText(this.#dm.title, -TOP - this.#height / 2, 13);
    pen.rotate(Math.PI / 2);
  }

  #place({ clientX, clientY }) {
    const { left, top } = this.#canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #box(event) {
    const [[x0, y0], [x1, y1]] = [this.#grip, this.#place(event)];
    return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  }

  #limits(left, top, right, bottom) {
    const across = (x) => Number(this.#across.value((x - LEFT) / this.#width).toPrecision(13));
    const dm = (y) => Number(this.#dm.value(1 - (y - TOP) / this.#height).toFixed(2));
    return { across_min: across(left), across_max: across(right), dm_min: dm(bottom), dm_max: dm(top) };
  }

  #pickNear(x, y, onPick) {
    let nearest = -1, least = REACH;
    this.#xs.forEach((_, i) => {
      const distance = Math.hypot(this.#xs[i] - x, this.#ys[i] - y);
      if (distance < least) [nearest, least] = [i, distance];
    });
    if (nearest >= 0) onPick(nearest);
  }
}

function position(target, pixels) {
  for (const [name, value] of Object.entries(pixels)) target.style[name] = `${value}px`;
}
