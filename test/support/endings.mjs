const endings = [];
let cleaned = Promise.resolve();

/** Takes something to do when the script's work ends, or when it is interrupted. The last goes first. */
export const onEnd = (ending) => void endings.push(ending);

/** A signal's clean-up makes the running work fail, and that must not end the process half-way through. */
export function cleanUp() {
  cleaned = cleaned.then(async () => {
    while (endings.length > 0) await endings.pop()();
  });
  return cleaned;
}

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => cleanUp().finally(() => process.exit(1)));
