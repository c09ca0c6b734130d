import { readdirSync } from 'node:fs';
import { z } from 'zod';
import { keyTable } from './tables.mjs';

/** Groups that are shown in another group's table. */
const shownWith = {
  WebhookSettings: 'AppSettings',
  SignInSettings: 'AppSettings',
  DataSettings: 'StoreSettings',
};

/** A table for each group of settings, under the name that its module exports. */
export async function settingBlocks() {
  const folder = new URL('../../dist/cli/settings/', import.meta.url);
  const files = readdirSync(folder);
  const modules = await Promise.all(files.map((file) => import(new URL(file, folder).href)));
  const groups = modules.flatMap(Object.entries).filter(([, group]) => group instanceof z.ZodObject);
  const shapes = {};
  // Node and the test runner list a module's exports in different orders.
  for (const [name, { shape }] of groups.sort(([a], [b]) => a.localeCompare(b))) {
    const table = shownWith[name] ?? name;
    shapes[table] = { ...shapes[table], ...shape };
  }
  return Object.fromEntries(
    Object.entries(shapes).map(([name, shape]) => [name, keyTable('Variable', z.object(shape))]),
  );
}
