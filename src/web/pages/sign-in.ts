import { randomBytes } from 'node:crypto';
import { deleteCookie, getCookie, setCookie } from 'hono/cookie';
import type { Logger } from 'pino';
import { sha256 } from '../../formats/json.ts';
import { authorizationUrl, type OAuthClient, redeemSignIn } from '../../github/app/sign-in.ts';
import { userClient } from '../../github/client.ts';
import { endSession, findSession, startSession } from '../../store/pages/sessions.ts';
import type { Store } from '../../store/store.ts';
import { type PageApp, type PageContext, refuse, seeOther, signInUrlFor, type Visitor } from './frame.ts';
import { callbackPath } from './paths.ts';

/** As long as GitHub's tokens last, unless the App has opted out of that. */
const sessionMs = 8 * 3600_000;
/** The cookie outlasts its session, so that a page can say that the session has expired. */
const cookieMs = 30 * 24 * 3600_000;
const attemptMs = 15 * 60_000;

/** Over HTTPS, the prefix keeps a neighbouring host from planting the cookie. */
function cookieNamed(name: string, publicUrl: string) {
  const secure = publicUrl.startsWith('https:');
  const prefix = secure ? 'host' : undefined;
  const options = { prefix, secure, httpOnly: true, sameSite: 'Lax', path: '/' } as const;
  return {
    get: (c: PageContext) => getCookie(c, name, prefix) ?? '',
    set: (c: PageContext, value: string, lastsMs: number) =>
      setCookie(c, name, value, { ...options, maxAge: Math.floor(lastsMs / 1000) }),
    drop: (c: PageContext) => deleteCookie(c, name, options),
  };
}

export function openSessions(store: Store, oauth: OAuthClient, publicUrl: string) {
  const cookie = cookieNamed('countersign-session', publicUrl);
  async function identify(c: PageContext): Promise<Visitor | 'expired' | undefined> {
    const secret = cookie.get(c);
    const session = secret && (await findSession(store, secret));
    if (!session) return secret ? 'expired' : undefined;
    const client = userClient(session.token, { baseUrl: oauth.apiUrl, now: store.now, requestTimeoutMs: 10_000 });
    return { person: session.person, csrf: session.csrf, session: sha256(secret), client };
  }
  return { store, oauth, publicUrl, cookie, identify };
}

export function signInRoutes(app: PageApp, sessions: ReturnType<typeof openSessions>, log: Logger): void {
  const { store, oauth, publicUrl, cookie } = sessions;
  const redirectUrl = `${publicUrl}${callbackPath}`;
  const attempt = cookieNamed('countersign-sign-in', publicUrl);
  const secret = () => randomBytes(32).toString('base64url');

  app.get('/sign-in', (c) => {
    // Where to go next may hold a link's token, which is none of GitHub's business.
    const next = (c.req.query('next') ?? '').slice(0, 500);
    // The state names the unit too, for a sign-in that comes back without its cookie.
    const unit = /^\/units\/([a-z0-9]{10})\b/.exec(next)?.[1];
    const [state, verifier] = [unit ? `${secret()}.${unit}` : secret(), secret()];
    attempt.set(c, new URLSearchParams({ state, verifier, next }).toString(), attemptMs);
    return c.redirect(authorizationUrl(oauth, { redirectUrl, state, verifier }));
  });

  app.get(callbackPath, async (c) => {
    const { state, verifier = '', next = '' } = Object.fromEntries(new URLSearchParams(attempt.get(c)));
    const returned = c.req.query('state') ?? '';
    const unit = /\.([a-z0-9]{10})$/.exec(returned)?.[1];
    const path = returned === state && next.startsWith('/') ? next : unit ? `/units/${unit}` : '/';
    const back = new URL(`${publicUrl}${path}`).href;
    Object.assign(c.var.frame, { back, signInUrl: signInUrlFor(publicUrl, path) });
    if (!state || returned !== state) return refuse(c, 'sign-in-lost', 400);
    attempt.drop(c);
    const code = c.req.query('code');
    const grant = code
      ? await redeemSignIn(oauth, { redirectUrl, state, verifier }, code)
      : { refused: c.req.query('error') ?? '' };
    if ('refused' in grant) {
      const reason = grant.refused.replace(/\W/g, '').slice(0, 60);
      if (reason === 'access_denied') return refuse(c, 'sign-in-declined', 403);
      log.warn({ reason }, 'GitHub refused a sign-in');
      return refuse(c, 'sign-in-refused', 403, reason);
    }
    const lastsMs = Math.min(sessionMs, grant.lastsMs);
    const { person, token } = grant;
    await endSession(store, cookie.get(c));
    cookie.set(c, await startSession(store, { person, token, expiresAt: store.now() + lastsMs }), cookieMs);
    log.info({ login: person.login }, 'signed in');
    return c.redirect(back, 303);
  });

  app.post('/sign-out', async (c) => {
    await endSession(store, cookie.get(c));
    cookie.drop(c);
    return seeOther(c, '/');
  });
}
