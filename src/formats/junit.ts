import { Parser } from 'htmlparser2';
import { limits } from './limits.ts';
import { headBytes } from './text.ts';

/** `group` is its class, package or file, and `suites` are those around it, the outermost first. */
export type TestCase = {
  name: string;
  group: string;
  suites: string[];
  status: 'passed' | 'failed' | 'skipped';
  /** Why it failed. */
  message: string;
};

export class BadReport extends Error {}

const deepest = 64;
const nameBytes = 500;
const messageBytes = 1500;

/** A copy, so that a name does not keep the whole chunk alive. */
const short = (text = '', maxBytes = nameBytes): string => Buffer.from(headBytes(text, maxBytes)).toString();

/**
 * Adds a JUnit XML file's tests to `tests`. Runners put raw control characters and stray ampersands in theirs, so the
 * parser is a lenient one. It knows no entities but XML's own five.
 */
export async function readJunit(chunks: AsyncIterable<string> | Iterable<string>, tests: TestCase[]): Promise<void> {
  const open: string[] = [];
  let suites: string[] = [];
  let test: TestCase | undefined;
  let [headline, detail] = ['', ''];
  let isWhole = false;
  const isFailure = (tag?: string) => tag === 'failure' || tag === 'error';
  const parser = new Parser(
    {
      onprocessinginstruction(name) {
        if (name.startsWith('!')) throw new BadReport('declares a DOCTYPE or an entity');
      },
      onopentag(tag, attributes) {
        if (open.length === 0 && !tag.startsWith('testsuite')) throw new BadReport('is not JUnit XML');
        if (open.push(tag) > deepest) throw new BadReport('is nested too deeply');
        if (tag === 'testsuite') suites = [...suites, short(attributes.name)];
        if (tag === 'testcase') {
          test = {
            name: short(attributes.name),
            group: short(attributes.classname),
            suites,
            status: 'passed',
            message: '',
          };
          if (/^(skipped|disabled|notrun)$/.test(attributes.status ?? '')) test.status = 'skipped';
          [headline, detail] = ['', ''];
          if (tests.push(test) > limits.reportTests) throw new BadReport('holds too many tests');
        }
        // A test that is expected to fail has both.
        if (test && tag === 'skipped') test.status = 'skipped';
        if (test?.status === 'passed' && isFailure(tag)) [test.status, headline] = ['failed', attributes.message ?? ''];
      },
      ontext(text) {
        if (isFailure(open.at(-1)) && detail.length < messageBytes) detail = `${detail}${text}`.trimStart();
      },
      onclosetag(tag) {
        open.pop();
        isWhole = open.length === 0;
        if (tag === 'testsuite') suites = suites.slice(0, -1);
        if (tag !== 'testcase' || !test) return;
        if (test.status === 'failed') test.message = short(detail || headline, messageBytes).trimEnd();
        test = undefined;
      },
    },
    { xmlMode: true },
  );
  for await (const chunk of chunks) parser.write(chunk);
  if (!isWhole || open.length > 0) throw new BadReport('is empty or cut off');
}

/**
 * A row for a whole file or package, and no test. Runners write one for what does not load or compile, and Node's also
 * for a file that defines no test.
 */
export const isFileRow = ({ name, group, message }: TestCase): boolean =>
  (group === '' && /importing test module|\.py:\d+: in <module>|^E +\w+Error/m.test(message)) ||
  ['', 'initializationError', 'TestMain'].includes(name) ||
  /^\S+\.[cm]?[jt]sx?$/.test(name);

/** What a person would search for. */
export function testLabel({ name, group, suites }: TestCase): string {
  // Node's runner gives every test the same class, and nests its suites.
  if (group === 'test') return [...suites, name].join(' > ').replace(/^\/workspace\//, '');
  const isIdentifier = /^[\w$]+([[(/].*)?$/s.test(name) && !name.startsWith('Test');
  const owner = /(?:^|\.)([A-Z][\w$]*)$/.exec(group)?.[1];
  return (isIdentifier && owner ? `${owner}.${name}` : name).trim() || group;
}
