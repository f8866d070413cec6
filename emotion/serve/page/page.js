// Whatever comes from a file or a model is set as textContent, so that it stays text.
const byId = (id) => document.getElementById(id);
const player = byId("player");

let model = { colours: {} };
let answers = [];
let pending = null; // the upload that is under way
let stopAt = Infinity;
let stopSpeaking = null;

function say(message) {
  byId("status").textContent = message;
}

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

async function ask(path, options = {}) {
  const token = byId("token").value;
  const response = await fetch(path, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  byId("login").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(token ? "That is not the token." : "Enter the token.");
  const body = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (!response.ok) throw new Error(body.detail);
  return body;
}

async function describeModel() {
  model = await ask("model");
  byId("labels").textContent = `It answers with: ${model.labels.join(", ")}.`;
  byId("card").textContent = model.card;
  say("");
}

// The timeline

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function verdict(answer) {
  if (answer.label) {
    const confidence = answer.probabilities[answer.label];
    return { words: answer.label, confidence, colour: model.colours[answer.label] };
  }
  const scores = typeof answer.score === "number" ? { score: answer.score } : answer.score;
  return { words: Object.entries(scores).map(([name, value]) => `${name} ${value.toFixed(2)}`).join(", ") };
}

function add(answer) {
  const { words, confidence, colour = "#2166ac" } = verdict(answer);
  const who = "channel" in answer ? `channel ${answer.channel}: ` : "";
  const button = element("button");
  button.append(element("span", `${clock(answer.start)} to ${clock(answer.end)}`), element("b", who + words));
  if (confidence) button.append(element("span", `${Math.round(100 * confidence)}%`));
  button.style.borderLeftColor = colour;
  button.onclick = () => play(answer, button);
  byId("stretches").appendChild(element("li")).append(button);

  const bar = Object.assign(element("i"), { title: words, onclick: button.onclick });
  Object.assign(bar.style, { background: colour, height: `${100 * (confidence ?? 1)}%` });
  const lanes = byId("timeline");
  while (lanes.children.length <= (answer.channel ?? 0)) lanes.appendChild(element("div")).className = "lane";
  lanes.children[answer.channel ?? 0].append(bar);
  answers.push({ ...answer, bar });
}

function layOut() {
  const length = Math.max(...answers.map((answer) => answer.end));
  for (const { start, end, bar } of answers) {
    Object.assign(bar.style, { left: `${(100 * start) / length}%`, width: `${(100 * (end - start)) / length}%` });
  }
}

function begin(name) {
  pending?.abort();
  answers = [];
  byId("name").textContent = name;
  byId("timeline").replaceChildren();
  byId("stretches").replaceChildren();
  byId("result").hidden = false;
  hear(null);
}

function sumUp() {
  say(answers.length ? `Stretches of speech: ${answers.length}. Press one to hear it.` : "No speech was found.");
}

// Playing

function hear(sound) {
  player.pause();
  URL.revokeObjectURL(player.src);
  player.hidden = !sound;
  if (sound) player.src = URL.createObjectURL(sound);
}

function play(answer, button) {
  if (player.hidden) return say("Stop speaking to hear it.");
  document.querySelector("li .on")?.classList.remove("on");
  button.classList.add("on");
  player.currentTime = answer.start;
  stopAt = answer.end;
  player.play().catch(() => player.error && say("This browser cannot play that kind of file."));
}

player.ontimeupdate = () => {
  if (player.currentTime < stopAt) return;
  player.pause();
  stopAt = Infinity;
};

// A file

async function labelFile(file) {
  if (stopSpeaking) return say("Stop speaking first.");
  begin(file.name);
  if (file.size > 1e6 * model.limits?.megabytes) throw new Error(`A file can have ${model.limits.megabytes} MB.`);
  say("Listening…");
  pending = new AbortController();
  const query = new URLSearchParams({ timeline: true, name: file.name });
  const found = await ask(`predict?${query}`, { method: "POST", body: file, signal: pending.signal });
  found.filter((answer) => !answer.reason).forEach(add);
  layOut();
  hear(file);
  sumUp();
}

// The microphone

function asWav(pieces, rate) {
  const size = 2 * pieces.reduce((count, piece) => count + piece.length, 0);
  const format = [new Uint32Array([16]), new Uint16Array([1, 1]), new Uint32Array([rate, 2 * rate]), new Uint16Array([2, 16])];
  const parts = ["RIFF", new Uint32Array([36 + size]), "WAVEfmt ", ...format, "data", new Uint32Array([size]), ...pieces];
  return new Blob(parts, { type: "audio/wav" });
}

async function speak() {
  if (!navigator.mediaDevices) throw new Error("A browser gives the microphone only to HTTPS or to localhost.");
  // The browser's own cleaning would even out the loudness that carries emotion.
  const audio = { channelCount: 1, autoGainControl: false, noiseSuppression: false, echoCancellation: false };
  const microphone = await navigator.mediaDevices.getUserMedia({ audio });
  const context = new AudioContext();
  await context.audioWorklet.addModule("capture.js");
  const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });

  const address = new URL("live", location.href.replace(/^http/, "ws"));
  address.search = new URLSearchParams({ sample_rate: context.sampleRate, token: byId("token").value });
  const socket = new WebSocket(address);
  const pieces = [];
  let problem = null;

  function release() {
    capture.port.onmessage = null;
    microphone.getTracks().forEach((track) => track.stop());
  }

  socket.onopen = () => {
    capture.port.onmessage = ({ data }) => {
      pieces.push(data);
      socket.send(data);
    };
    context.createMediaStreamSource(microphone).connect(capture);
    say("Speak. Each stretch is labelled when you pause.");
  };
  socket.onmessage = ({ data }) => {
    const answer = JSON.parse(data);
    if (answer.detail) problem = answer.detail;
    else add(answer);
    layOut();
  };
  socket.onclose = ({ wasClean }) => {
    release();
    context.close();
    showSpeaking(null);
    hear(asWav(pieces, context.sampleRate));
    if (problem || !wasClean) say(problem ?? "The connection to the server was lost.");
    else sumUp();
  };
  begin("From the microphone");
  showSpeaking(() => {
    release();
    if (socket.readyState === WebSocket.OPEN) socket.send("end");
    else socket.close();
  });
}

function showSpeaking(stop) {
  stopSpeaking = stop;
  byId("speak").textContent = stop ? "Stop" : "Speak";
  byId("speak").classList.toggle("on", Boolean(stop));
  byId("choose").disabled = Boolean(stop);
}

// The controls

function report(error) {
  if (error.name !== "AbortError") say(error.message);
}

let isOpening = false; // the browser is asking for the microphone
byId("speak").onclick = async () => {
  if (stopSpeaking) return stopSpeaking();
  if (isOpening) return;
  isOpening = true;
  await speak().catch(report);
  isOpening = false;
};
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  if (target.files.length) labelFile(target.files[0]).catch(report);
  target.value = "";
};
byId("login").onsubmit = (event) => {
  event.preventDefault();
  describeModel().catch(report);
};
document.ondragover = (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
};
document.ondragleave = () => byId("drop").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  byId("drop").classList.remove("over");
  if (event.dataTransfer.files.length) labelFile(event.dataTransfer.files[0]).catch(report);
};
describeModel().catch(report);
