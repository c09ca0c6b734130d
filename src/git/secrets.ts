import { posix } from 'node:path';

export type Secret = { kind: string; line: number; value: string };

let scanner: ReturnType<typeof loadScanner> | undefined;

async function loadScanner() {
  const [{ lintSource }, { rules }, { secretLintProfiler }] = await Promise.all([
    import('@secretlint/core'),
    import('@secretlint/secretlint-rule-preset-recommend'),
    import('@secretlint/profiler'),
  ]);
  // It has no switch, keeps every mark for ever, and searches them all at each new one.
  secretLintProfiler.mark = () => {};
  // That rule obeys `secretlint-disable` comments, which an agent could write.
  const used = rules.filter(({ meta }) => !meta.id.endsWith('filter-comments'));
  return { lintSource, config: { rules: used.map((rule) => ({ id: rule.meta.id, rule })) } };
}

/** Loads the rules now, for a caller that is waiting anyway. */
export function prepareSecretScan() {
  scanner ??= loadScanner();
  return scanner;
}

export async function findSecrets(path: string, content: string): Promise<Secret[]> {
  const { lintSource, config } = await prepareSecretScan();
  const { messages } = await lintSource({
    // Rules go by the file's name, and one would open that path on the host.
    source: {
      content,
      filePath: `/nonexistent/${posix.basename(path)}`,
      ext: posix.extname(path),
      contentType: 'text',
    },
    options: { config, noPhysicFilePath: true },
  });
  return messages.map(({ ruleId, loc, range }) => ({
    kind: ruleId.replace('@secretlint/secretlint-rule-', ''),
    line: loc.start.line,
    value: content.slice(...range),
  }));
}
