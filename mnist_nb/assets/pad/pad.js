// The drawing pad's view. Classification happens in Python: see nbs/api/handwriting/pad.ipynb.
const LABELS = [..."0123456789", "no digit", "several"];

function showReading(el, { digit = null, status = "", image = [], probabilities = [] }) {
  el.querySelector("output").textContent = digit === null ? status : `${digit} (${status})`;
  el.querySelectorAll("meter").forEach((meter, index) => (meter.value = probabilities[index] ?? 0));
  const pixels = new ImageData(28, 28);
  image.forEach((ink, index) => (pixels.data[4 * index + 3] = ink));
  el.querySelector(".seen").getContext("2d").putImageData(pixels, 0, 0);
}

// Returns a function that sends the canvas now, or as soon as the previous image has been acknowledged.
function createSender(model, canvas) {
  let waiting = false;
  let changed = false;
  function send() {
    changed = waiting;
    if (waiting) return;
    waiting = true;
    canvas.toBlob(async (png) => model.send("image", undefined, [await png.arrayBuffer()]));
  }
  model.on("msg:custom", () => {
    waiting = false;
    if (changed) send();
  });
  return send;
}

function render({ model, el }) {
  el.classList.add("digit-pad");
  el.innerHTML = `
    <canvas class="paper" width="280" height="280" aria-label="Draw a digit here"></canvas>
    <div><output></output><canvas class="seen" width="28" height="28"></canvas><button>Clear</button></div>
    <div>${LABELS.map((label) => `<label><span>${label}</span><meter></meter></label>`).join("")}</div>`;
  const canvas = el.querySelector(".paper");
  const context = Object.assign(canvas.getContext("2d"), { lineWidth: 12, lineCap: "round", lineJoin: "round" });
  const send = createSender(model, canvas);

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    context.beginPath();
    context.moveTo(event.offsetX, event.offsetY);
  };
  canvas.onpointermove = (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    context.lineTo(event.offsetX, event.offsetY);
    context.stroke();
    send();
  };
  el.querySelector("button").onclick = () => {
    context.clearRect(0, 0, canvas.width, canvas.height);
    send();
  };
  model.on("change:reading", () => showReading(el, model.get("reading")));
}

export default { render };
