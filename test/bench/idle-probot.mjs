// The baseline for webhooks: Probot's own middleware, with a handler that does nothing.
import '../support/guard.mjs';
import { createServer } from 'node:http';
import { createNodeMiddleware, Probot } from 'probot';

const { APP_ID: appId, PRIVATE_KEY: privateKey, WEBHOOK_SECRET: secret } = process.env;
const probot = new Probot({ appId, privateKey, secret, logLevel: 'warn' });
const middleware = await createNodeMiddleware((app) => app.on('issue_comment', () => {}), { probot });
const server = createServer(middleware).listen(0, '127.0.0.1', () => process.send(server.address().port));
