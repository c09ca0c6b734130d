/** The end of a stream. It never holds more than `maxBytes`. */
export class Tail {
  #kept = Buffer.alloc(0);
  readonly #maxBytes: number;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  push(chunk: Buffer): void {
    const fresh = chunk.subarray(-this.#maxBytes);
    const old = this.#kept.subarray(Math.max(0, this.#kept.length + fresh.length - this.#maxBytes));
    this.#kept = Buffer.concat([old, fresh]);
  }

  toString(): string {
    return this.#kept.toString();
  }
}
