import { type Command, Option } from 'commander';
import { launch } from '../launch.ts';
import { untilSignalled } from '../signals.ts';

export function define(command: Command): void {
  command
    .addOption(new Option('--role <role>', 'in a fleet, do only this part; default: both').choices(['web', 'runner']))
    .action(async ({ role }: { role?: 'web' | 'runner' }) => {
      const signalled = untilSignalled();
      const roles = role ? [role] : (['web', 'runner'] as const);
      const { url, metricsUrl, log, stop } = await launch(roles);
      log.info({ url, metricsUrl, roles }, 'listening');
      log.info({ signal: await signalled }, 'draining; a second signal stops at once');
      await stop();
      log.info('stopped');
    });
}
