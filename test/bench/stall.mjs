import { once } from 'node:events';
import { get } from 'node:http';
import { until } from '../support/nodes.mjs';
import { ms } from './figures.mjs';
import { openSite } from './site.mjs';

const repeat = (count, command) => `for n in $(seq ${count}); do ${command}; done`;

/** What an agent does, by the name of the figure. */
const deeds = {
  'an edit to 100,000 URLs with passwords': `seq 100000 | sed 's#.*#postgres://user:password@localhost/app&#' >> urls`,
  '150 links with 4,000-character targets': repeat(150, `ln -s "$(printf 'a/../%.0s' $(seq 799))answer" link$n`),
  '3,000 folders marked as caches': repeat(
    3000,
    'mkdir c$n; echo Signature: 8a477f597d28d172789f06886806bc55 > c$n/CACHEDIR.TAG',
  ),
  '4,000 new files': repeat(4000, 'echo $n > file$n'),
  'a line of 20 MB': 'head -c 20000000 /dev/zero | tr "\\0" a > long',
};

/** The longest that an outsider or an agent can keep the App's main thread from everyone else. */
export async function stall(onEnd) {
  const env = {
    NODE_OPTIONS: `--import ${new URL('stall-watch.mjs', import.meta.url)}`,
    COUNTERSIGN_PUBLIC_URL: 'https://countersign.example.com',
    // Without sign-in, a check's link opens its page.
    GITHUB_CLIENT_ID: undefined,
    GITHUB_CLIENT_SECRET: undefined,
  };
  const site = await openSite(onEnd, { profile: { agent: 'command', run: 'sh deed' }, files: { urls: '' }, env });
  const node = await site.serve();
  async function longest(work) {
    await work();
    await site.rest();
    const logged = node.logs.length;
    node.child.kill('SIGUSR2');
    return (await until('the figure', () => node.logs.slice(logged).find((line) => 'stallMs' in line))).stallMs;
  }
  async function unit(deed, task = 'it') {
    const pr = await site.repo.openPullRequest({ author: 'author', files: { deed: `echo done > answer; ${deed}` } });
    await pr.comment('author', `/agent fix ${task}`);
    await until('the check', () => pr.checks().some(({ status }) => status === 'completed'), 300_000, 200);
    return pr;
  }
  /** Has a unit made, and reads its page and its first diff. */
  async function page(deed, task) {
    const { pathname, search } = new URL((await unit(deed, task)).checks().at(-1).detailsUrl);
    async function read(path) {
      const reply = await fetch(`${node.url}${path}`);
      if (!reply.ok) throw new Error(`${path} gave status ${reply.status}`);
      return reply.text();
    }
    const [, diff] = /class="load" href="([^"]+)"/.exec(await read(pathname + search)) ?? [];
    if (diff) await read(diff);
  }
  const slashes = () =>
    once(
      get(`${node.url}/units${'/'.repeat(15_000)}a`, (reply) => reply.resume()),
      'close',
    );
  const comment = async (text) => (await site.openPullRequest()).comment('stranger', text);

  // The first unit loads code, whatever it does.
  await longest(() => page('true'));
  const inputs = {
    'ten requests for 15,000 slashes': () => Promise.all(Array.from({ length: 10 }, slashes)),
    'a comment of 260,000 `>`': () => comment(`/agent help\n${'>'.repeat(260_000)}`),
    'the page of a 60 KB request of nested lists': () => page('true', `it\n${'- - - - - - a\n'.repeat(4280)}`),
    'the diff of a dense line of 120 KB': () => page("yes 1, | head -n 60000 | tr -d '\\n' > dense.js"),
    ...Object.fromEntries(Object.entries(deeds).map(([name, deed]) => [name, () => unit(deed)])),
  };
  const rows = [];
  for (const [name, work] of Object.entries(inputs)) {
    const stallMs = await longest(work);
    rows.push({ figure: `Longest stall, ${name}`, measured: ms(stallMs), target: '< 250 ms', met: stallMs < 250 });
  }
  return rows;
}
