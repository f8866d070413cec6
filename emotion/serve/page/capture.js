// It hands the microphone's samples to the page as 16-bit PCM, about forty times a second.
const SIZE = Math.round(sampleRate / 40);

registerProcessor("capture", class extends AudioWorkletProcessor {
  piece = new Int16Array(SIZE);
  filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.piece[this.filled++] = Math.max(-1, Math.min(1, sample)) * 32767;
      if (this.filled === SIZE) {
        this.port.postMessage(this.piece);
        this.filled = 0;
      }
    }
    return true;
  }
});
