// A `command` agent for governed profiles. STEPS lists tool calls; each run goes on after the one that paused the last.
const { readFileSync, readdirSync } = require('node:fs');
const { command, args } = JSON.parse(readFileSync(process.env.COUNTERSIGN_MCP, 'utf8')).mcpServers.countersign;
const server = require('node:child_process').spawn(command, args);
const replies = require('node:readline').createInterface(server.stdout)[Symbol.asyncIterator]();
const prompt = readFileSync(0, 'utf8');
const [first, afterPause = []] = JSON.parse(process.env.STEPS);

async function request(method, params) {
  server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })}\n`);
  return JSON.parse((await replies.next()).value).result;
}

(async () => {
  await request('initialize', {
    protocolVersion: '2025-03-26',
    capabilities: {},
    clientInfo: { name: 'test', version: '1' },
  });
  console.log(`files on disk: ${readdirSync('.').length}`);
  const news = prompt.split('## You were paused')[1];
  if (news) console.log(news);
  for (const [name, input] of news ? afterPause : first) {
    console.log(`${name}: ${(await request('tools/call', { name, arguments: input })).content[0].text}`);
  }
  server.kill();
})();
