import { expect, test } from 'vitest';
import { httpVisitor, pageScene } from '../support/pages.ts';
import { png } from '../support/pictures.ts';
import { fix } from '../support/scene.ts';

test("pictures are served under the page's rules, with their true type, until they are purged", async () => {
  const unit = { run: 'mkdir shots; cp logo.png shots/home.jpg; cp spare shots/same.png', pictures: 'shots/*' };
  const s = await pageScene({
    files: { 'logo.png': png(1), spare: png(2), next: png(3) },
    policy: { checks: { unit }, profiles: { fix: { ...fix, run: 'cp next logo.png' } } },
  });
  const id = await s.ask();
  const link = s.check().detailsUrl;
  for (const shown of [s.check().summary, s.status(id)])
    expect(shown).toContain(`[1 of 2 pictures changed](${link}#pictures)`);

  const [anyone, reviewer] = [httpVisitor(s.site), await httpVisitor(s.site).signIn('reviewer')];
  const stranger = await httpVisitor(s.site).signIn('stranger');
  const images = [...(await reviewer.get(link)).html.matchAll(/<img src="([^"]+)" width="(\d+)"/g)];
  // The check's before, after and unchanged one, and then the diff's.
  expect(images.map(([, , width]) => width).join()).toBe('1,3,2,1,3');
  const url = images[1][1];
  const statuses = (path = url) =>
    Promise.all([anyone, stranger, reviewer].map(async (visitor) => (await visitor.get(path)).status));
  expect(await statuses()).toEqual([302, 404, 200]);

  await s.after(s.repo.makePublic());
  const reply = await fetch(new URL(url, s.site));
  expect(Buffer.from(await reply.arrayBuffer())).toEqual(png(3));
  expect(Object.fromEntries(reply.headers)).toMatchObject({
    'content-type': 'image/png',
    'x-content-type-options': 'nosniff',
    'cache-control': 'no-store',
  });
  const { transcript } = (await s.unit(id)).manifest;
  expect(await statuses(url.replace(/\w{64}/, transcript.sha256))).toEqual([404, 404, 404]);
  await s.after(s.repo.makePrivate());
  expect(await statuses()).toEqual([302, 404, 200]);

  await s.say('reviewer', '/agent reject');
  await s.pass(400 * 24 * 3600_000);
  await reviewer.signIn('reviewer');
  expect((await reviewer.get(url.split('?')[0])).status).toBe(404);
  expect((await reviewer.get(`/units/${id}`)).text).toContain('The pictures are no longer kept.');
});
