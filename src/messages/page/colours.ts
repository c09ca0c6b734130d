// Syntax colours. A grammar can take minutes on hostile text, so highlight.js runs in a thread that can be stopped.
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import PQueue from 'p-queue';

/** The main thread writes each span anew, so a diff with more stays plain. */
const mostSpans = 15_000;

const program = `
const { parentPort, workerData } = require('node:worker_threads');
const hljs = require(workerData);
parentPort.on('message', ({ language, texts }) => {
  const all = hljs.getLanguage(language) ? texts.map((text) => hljs.highlight(text, { language, ignoreIllegals: true }).value) : [];
  parentPort.postMessage(all.join('').split('<span').length > ${mostSpans} ? [] : all);
});`;

/** A page's diffs are queued together, so this bounds the wait for all of them. */
const waitMs = 3000;
const idleMs = 20_000;

/** The stylesheet's class for each of highlight.js's scopes. A space is no colour. */
const classes = new Map(
  Object.entries({
    k: 'keyword doctag name selector-tag template-tag',
    s: 'string regexp link code',
    c: 'comment quote',
    n: 'number literal attr attribute symbol variable meta bullet',
    t: 'title type built_in section selector-class selector-id',
    ' ': 'subst',
  }).flatMap(([letter, scopes]) => scopes.split(' ').map((scope) => [scope, letter] as const)),
);

/** Only the classes are taken from the library's HTML, so it cannot change the text that a reviewer signs. */
function maskOf(highlighted: string): string {
  const open: string[] = [];
  return highlighted.replace(/<span class="(?:hljs-)?([\w-]*)[^>]*>|<\/span>|[^<\n]+/g, (found, scope?: string) => {
    const current = open.at(-1) ?? ' ';
    if (scope !== undefined) open.push(classes.get(scope) ?? current);
    else if (found === '</span>') open.pop();
    else return current.repeat(found.replace(/&[^;]+;/g, '&').length);
    return '';
  });
}

/** Holds a thread only while diffs are being read. */
class Highlighter {
  readonly #queue = new PQueue({ concurrency: 1 });
  #worker: Worker | undefined;
  #idle: NodeJS.Timeout | undefined;

  /** Each text with every character replaced by its class. Empty for an unknown language, too many spans, or if time runs out. */
  masks(language: string, texts: string[]): Promise<string[]> {
    const signal = AbortSignal.timeout(waitMs);
    return this.#queue.add(async () => {
      if (signal.aborted) return [];
      clearTimeout(this.#idle);
      try {
        this.#worker ??= new Worker(program, {
          eval: true,
          execArgv: [],
          workerData: createRequire(import.meta.url).resolve('highlight.js'),
          resourceLimits: { maxOldGenerationSizeMb: 128 },
        }).on('error', () => {});
        this.#worker.unref();
        this.#worker.postMessage({ language, texts });
        const [highlighted] = await once(this.#worker, 'message', { signal });
        this.#idle = setTimeout(() => this.#stop(), idleMs).unref();
        return (highlighted as string[]).map(maskOf);
      } catch {
        this.#stop();
        return [];
      }
    });
  }

  #stop(): void {
    void this.#worker?.terminate();
    this.#worker = undefined;
  }
}

export const highlighter = new Highlighter();
