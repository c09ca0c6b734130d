import { createCipheriv } from 'node:crypto';

const bytesPerFile = 8750;

/** The same files every time: lines of made-up words, which compress about as well as source code, in folders of 20. */
export function generatedFiles(count) {
  const noise = createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16));
  const draw = (length) => noise.update(Buffer.alloc(length));
  const word = () =>
    draw(9)
      .toString('base64url')
      .slice(0, 2 + (draw(1)[0] % 9));
  const words = Array.from({ length: 256 }, word);
  const lines = Array.from({ length: 65_536 }, () => `  ${[...draw(6)].map((n) => words[n]).join(' ')};\n`);
  const file = () => {
    const picks = draw(1024);
    let text = '';
    for (let at = 0; text.length < bytesPerFile; at += 2) text += lines[picks.readUInt16LE(at)];
    return Buffer.from(text.slice(0, bytesPerFile));
  };
  const pathOf = (n) => `src/part-${Math.floor(n / 400)}/module-${Math.floor(n / 20) % 20}/file-${n}.txt`;
  return Object.fromEntries(Array.from({ length: count }, (_, n) => [pathOf(n), file()]));
}
