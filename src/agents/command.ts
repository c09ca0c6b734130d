import { type Adapter, agentPaths, providerEnv } from './adapter.ts';

export const adapter: Adapter = {
  launch(invocation) {
    const { profile, phase, prompt, mcp } = invocation;
    const hasServers = Object.keys(mcp).length > 0;
    return {
      argv: ['sh', '-ec', profile.run ?? ''],
      stdin: prompt,
      env: {
        COUNTERSIGN_PHASE: phase,
        ...providerEnv(invocation),
        ...(profile.effort && { COUNTERSIGN_EFFORT: profile.effort }),
        ...(hasServers && { COUNTERSIGN_MCP: `${agentPaths.config}/mcp.json` }),
      },
      ...(hasServers && { files: { 'mcp.json': JSON.stringify({ mcpServers: mcp }) } }),
    };
  },
};
