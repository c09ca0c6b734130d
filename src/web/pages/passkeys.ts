import { bareKey } from '../../formats/ssh-signature.ts';
import { siteOf } from '../../github/app/registration.ts';
import { listSigningKeys } from '../../github/people.ts';
import { deviceName, type KeyRule, mostPasskeys, passkeyName, renderPasskeys } from '../../messages/page/passkeys.ts';
import { pinnedKeys } from '../../policy/reviewers.ts';
import type { Services } from '../../services/services.ts';
import { attestedPoint, passkeyLine } from '../../signing/passkey.ts';
import { type KnownRepository, knownRepositories } from '../../store/pages/overview.ts';
import { addPasskey, passkeysOf, removePasskey, renamePasskey } from '../../store/pages/passkeys.ts';
import { findUnit } from '../../store/units.ts';
import type { Access } from './access.ts';
import { isPoll, type PageApp, type PageContext, postedForm, refuse, seeOther, type Visitor } from './frame.ts';
import { readableRepositories } from './repositories.ts';

/** Each costs a look at its policy. */
const mostRepositories = 10;

export function passkeyRoutes(
  app: PageApp,
  services: Services,
  access: Access,
  { publicUrl, apiUrl }: { publicUrl: string; apiUrl: string },
): void {
  const { store, log } = services;

  /** Which of the visitor's keys a repository's current policy pins. Empty if they cannot sign there. */
  async function ruleIn(visitor: Visitor, { id, installation }: KnownRepository, polls: boolean): Promise<KeyRule[]> {
    const repository = await access.repository(installation, id);
    if (!(await access.standing(visitor, repository)).role) return [];
    const approval = await access.approval(repository, polls);
    return approval
      ? [{ repository: repository.name, pinned: pinnedKeys(approval, visitor.person.login)?.map(bareKey) }]
      : [];
  }

  /** Those that changed last, and before them the one that the visitor came from. */
  async function rulesFor(visitor: Visitor, from: number | undefined, polls: boolean): Promise<KeyRule[]> {
    const known = (await knownRepositories(store)).toSorted((a, b) => Number(b.id === from) - Number(a.id === from));
    const { repositories } = await readableRepositories(access, visitor, known);
    const rules = repositories
      .slice(0, mostRepositories)
      .map((one) => ruleIn(visitor, one, polls).catch((err) => log.warn({ err }, 'a page goes without GitHub') ?? []));
    return (await Promise.all(rules)).flat();
  }

  const unitIn = (c: PageContext) => /^[a-z0-9]{10}$/.exec(c.req.query('unit') ?? '')?.[0];
  const deviceOf = (c: PageContext) => deviceName(c.req.header('user-agent') ?? '');
  const backToList = (c: PageContext) => seeOther(c, `/passkeys${unitIn(c) ? `?unit=${unitIn(c)}` : ''}`);

  app.get('/passkeys', async (c) => {
    const { visitor, frame } = c.var;
    if (!visitor) return refuse(c, 'signed-out', 401);
    const unit = unitIn(c);
    const passkeys = await passkeysOf(store, visitor.person.id);
    const from = unit ? (await findUnit(store, unit))?.repo_id : undefined;
    const [onGitHub, rules] =
      passkeys.length === 0
        ? [[], []]
        : await Promise.all([
            listSigningKeys(visitor.client, visitor.person.login),
            rulesFor(visitor, from, isPoll(c)),
          ]);
    const addKeyUrl = `${siteOf(apiUrl)}/settings/ssh/new`;
    const asked = { unit, device: deviceOf(c), wantsNew: c.req.query('new') === '1' };
    return c.html(renderPasskeys({ frame, person: visitor.person, passkeys, onGitHub, rules, addKeyUrl, ...asked }));
  });

  // Enrolling gives a key no standing, so there is no attestation to verify.
  app.post('/passkeys/add', async (c) => {
    const { visitor, field } = await postedForm(c);
    const point = await attestedPoint(Buffer.from(field('attestationObject'), 'base64'));
    const key = point && passkeyLine(point, new URL(publicUrl).hostname);
    const id = field('credential');
    if (!key || !/^[\w-]{1,1400}$/.test(id)) return refuse(c, 'malformed', 400);
    if ((await passkeysOf(store, visitor.person.id)).length >= mostPasskeys) return refuse(c, 'too-many-passkeys', 400);
    await addPasskey(store, { user_id: visitor.person.id, id, key, name: passkeyName(field('name')) ?? deviceOf(c) });
    return backToList(c);
  });

  app.post('/passkeys/rename', async (c) => {
    const { visitor, field } = await postedForm(c);
    await renamePasskey(store, visitor.person.id, field('credential').replaceAll('\0', ''), passkeyName(field('name')));
    return backToList(c);
  });

  app.post('/passkeys/remove', async (c) => {
    const { visitor, field } = await postedForm(c);
    await removePasskey(store, visitor.person.id, field('credential').replaceAll('\0', ''));
    return backToList(c);
  });
}
