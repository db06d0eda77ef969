// A case's convergence curves, drawn on logarithmic axes when the case is first opened.
const data = JSON.parse(document.getElementById("data").textContent);
const styles = new Map(data.styles);
const FRAME = { width: 290, height: 235, left: 50, right: 274, top: 8, bottom: 195 };

function draw(parent, tag, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (text) node.textContent = text;
  return parent.appendChild(node);
}

function logAxis(values, from, to) {
  const powers = values.filter((value) => value > 0).map(Math.log10);
  const low = powers.length ? Math.floor(Math.min(...powers)) : 0;
  const high = Math.max(Math.ceil(Math.max(...powers)), low + 1);
  const ticks = [];
  for (let power = high; power >= low; power -= Math.ceil((high - low) / 6)) ticks.push(power);
  return { ticks, place: (value) => from + ((to - from) * (Math.log10(value) - low)) / (high - low) };
}

function powerOfTen(power) {
  return "10" + [...String(power)].map((digit) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[digit] ?? "⁻").join("");
}

function drawLine(parent, solver, points, marked) {
  const { color, dash, marker } = styles.get(solver);
  const group = draw(parent, "g", { stroke: color, fill: color });
  draw(group, "title", {}, solver);
  draw(group, "polyline", { points: points.join(" "), fill: "none", "stroke-width": 1.7, "stroke-dasharray": dash });
  for (const point of marked) draw(group, "path", { d: marker, transform: `translate(${point})` });
  return group;
}

function drawPanel(holder, curves, across, up) {
  const { width, height, left, right, top, bottom } = FRAME;
  const svg = draw(holder, "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${up} against ${across}` });
  const x = logAxis(curves.flatMap(([, curve]) => curve[across]), left, right);
  const y = logAxis(curves.flatMap(([, curve]) => curve[up]), bottom, top);
  for (const power of x.ticks) {
    const at = x.place(10 ** power);
    draw(svg, "path", { d: `M${at} ${top}V${bottom}`, stroke: "#e4e8ed" });
    draw(svg, "text", { x: at, y: bottom + 17, "text-anchor": "middle" }, powerOfTen(power));
  }
  for (const power of y.ticks) {
    const at = y.place(10 ** power);
    draw(svg, "path", { d: `M${left} ${at}H${right}`, stroke: "#e4e8ed" });
    draw(svg, "text", { x: left - 5, y: at + 4, "text-anchor": "end" }, powerOfTen(power));
  }
  draw(svg, "path", { d: `M${left} ${top}V${bottom}H${right}`, stroke: "#566170", fill: "none" });
  draw(svg, "text", { x: (left + right) / 2, y: height - 5, "text-anchor": "middle" }, across);
  draw(svg, "text", { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, up);
  return curves.map(([solver, curve]) => {
    const points = curve[up].flatMap((value, k) => (value > 0 ? [[x.place(curve[across][k]), y.place(value)]] : []));
    const every = Math.ceil(points.length / 6);
    return drawLine(svg, solver, points, points.filter((_, k) => (points.length - 1 - k) % every === 0));
  });
}

function drawCase(details) {
  const holder = details.querySelector(".curves");
  if (!details.open || !holder || holder.firstChild) return;
  const curves = data.curves[details.id];
  const panels = ["relative gap", "largest KKT residual"].flatMap((up) =>
    ["seconds", "iterations"].map((across) => drawPanel(holder, curves, across, up)));
  const legend = holder.appendChild(Object.assign(document.createElement("div"), { className: "legend" }));
  curves.forEach(([solver], k) => {
    const button = legend.appendChild(document.createElement("button"));
    drawLine(draw(button, "svg", { width: 34, height: 14 }), solver, [[0, 7], [34, 7]], [[17, 7]]);
    button.append(solver);
    button.ariaPressed = "true";
    button.onclick = () => {
      const shown = button.ariaPressed === "false";
      button.ariaPressed = String(shown);
      for (const lines of panels) lines[k].style.display = shown ? "" : "none";
    };
  });
}

for (const details of document.querySelectorAll("details.case")) {
  details.addEventListener("toggle", () => drawCase(details));
  drawCase(details);
}
