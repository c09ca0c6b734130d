/** A script's arguments as whole numbers above 0. Anything else would make a run that tests nothing, and passes. */
export function countsOf(words, usage) {
  if (words.length <= 2 && words.every((word) => /^[1-9]\d*$/.test(word))) return words.map(Number);
  console.error(`Usage: ${usage}\nEach number is a whole one above 0.`);
  process.exit(2);
}
