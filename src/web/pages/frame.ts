// What every page passes through: the headers, who is asking, and the guard on whatever changes something.
import { createHash } from 'node:crypto';
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { secureHeaders } from 'hono/secure-headers';
import { timingSafeEqual } from 'hono/utils/buffer';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { KiB } from '../../formats/limits.ts';
import type { Client } from '../../github/client.ts';
import { type PageRefusal, renderRefusal } from '../../messages/page/refusals.ts';
import { pageScript } from '../../messages/page/script.ts';
import type { Frame } from '../../messages/page/shell.ts';
import { pageStyle } from '../../messages/page/style.ts';
import type { Person } from '../../unit/packet.ts';

/** Someone who is signed in. `client` acts as them, and `session` tells their sessions apart. */
export type Visitor = { person: Person; client: Client; session: string; csrf: string };

type PageEnv = { Variables: { frame: Frame; visitor: Visitor | undefined; typed: string | undefined } };
export type PageApp = Hono<PageEnv>;
export type PageContext = Context<PageEnv>;

/** Whoever could sign in and has not hears that first, whether or not the page exists. */
export function refuse(c: PageContext, why: PageRefusal, status: ContentfulStatusCode, detail?: string) {
  const { frame, visitor, typed } = c.var;
  if (frame.expired && ['welcome', 'invalid', 'expired', 'signed-out'].includes(why))
    return c.html(renderRefusal(frame, 'session-expired', undefined, typed), 401);
  if (why === 'invalid' && frame.signInUrl && !visitor) return c.html(renderRefusal(frame, 'signed-out'), 401);
  return c.html(renderRefusal(frame, why, detail, typed), status);
}

export const signInUrlFor = (publicUrl: string, next: string) =>
  `${publicUrl}/sign-in?${new URLSearchParams({ next })}`;

/** An open page's script is asking, and not a person. */
export const isPoll = (c: PageContext): boolean => c.req.header('x-shown') !== undefined;

/** Sends a form's reply on to a page of this App. */
export const seeOther = (c: PageContext, path: string) => c.redirect(`${c.var.frame.base}${path}`, 303);

/** A posted form's fields, each empty if it is missing, and who posted it. */
export async function postedForm(c: PageContext): Promise<{ visitor: Visitor; field(name: string): string }> {
  const { visitor } = c.var;
  if (!visitor) throw new Error('A form got past the guard with no session.');
  const fields = new URLSearchParams(await c.req.text());
  return { visitor, field: (name) => fields.get(name) ?? '' };
}

const none = ["'none'"];
const self = ["'self'"];
const hashOf = (source: string) => [`'sha256-${createHash('sha256').update(source).digest('base64')}'`];

const headers = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: none,
    styleSrc: hashOf(pageStyle),
    scriptSrc: hashOf(pageScript),
    connectSrc: self,
    // `data:` is for the empty icon, which keeps browsers from asking for one.
    imgSrc: [...self, 'data:'],
    baseUri: none,
    formAction: self,
    frameAncestors: none,
  },
  // The address holds the token.
  referrerPolicy: 'no-referrer',
  xFrameOptions: 'DENY',
  // Whether the whole host is HTTPS-only is for the operator's proxy to say.
  strictTransportSecurity: false,
});

/** Without `identify`, nobody can sign in. */
export function pageApp(
  publicUrl: string,
  identify?: (c: PageContext) => Promise<Visitor | 'expired' | undefined>,
): PageApp {
  const base = new URL(publicUrl).pathname.replace(/\/$/, '');
  const app: PageApp = new Hono({ strict: false });
  app.use(headers, async (c, next) => {
    c.header('Cache-Control', 'no-store');
    c.header('X-Robots-Tag', 'noindex, nofollow');
    const { pathname, search } = new URL(c.req.url);
    // A form posts to one step below its page.
    const here = `${c.req.method === 'POST' ? pathname.replace(/\/[^/]*$/, '') || '/' : pathname}${search}`;
    const back = pathname.startsWith('/sign-in') ? '/' : here.replace(/^\/+/, '/');
    const signInUrl = identify ? signInUrlFor(publicUrl, back) : null;
    c.set('frame', { base, back: `${base}${back}`, signInUrl, account: null });
    const found = await identify?.(c);
    const visitor = found === 'expired' ? undefined : found;
    c.var.frame.expired = found === 'expired';
    c.set('visitor', visitor);
    if (visitor) c.var.frame.account = { login: visitor.person.login, csrf: visitor.csrf };
    return next();
  });
  if (!identify) return app;
  const limit = bodyLimit({ maxSize: 256 * KiB, onError: (c) => refuse(c, 'too-long', 413) });
  return app.post('*', limit, async (c, next) => {
    // A refusal gives back what was typed, unless the browser says that another site sent it.
    if (!c.req.header('sec-fetch-site')?.endsWith('-site'))
      c.set('typed', new URLSearchParams(await c.req.text()).get('text') ?? undefined);
    if (!c.var.visitor) return refuse(c, 'signed-out', 401);
    const { visitor, field } = await postedForm(c);
    // With no referrer a browser names no origin either, so the form itself must show where it came from.
    return (await timingSafeEqual(field('csrf'), visitor.csrf)) ? next() : refuse(c, 'forged', 403);
  });
}
