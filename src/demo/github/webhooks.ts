import { createHmac, randomUUID } from 'node:crypto';

export type Webhook = {
  guid: string;
  event: string;
  action: string | null;
  installationId: number;
  repositoryId: number | null;
  /** The payload as JSON, and the headers that sign it. */
  body: string;
  headers: Record<string, string>;
};

/** One try. `status` is 0 if nothing answered. */
export type Delivery = Webhook & { id: bigint; atMs: number; status: number; redelivery: boolean };

/** A URL, or a function that returns a status (200 if none; 500 if it throws). */
export type Receiver = string | ((webhook: Webhook) => unknown);

/** `drop` is logged as a failure, so it can be redelivered. `lose` leaves no trace. */
export type Fate = 'hold' | 'drop' | 'lose' | 'duplicate' | undefined;

type Payload = { action?: string; installation: { id: number }; repository?: { id: number }; sender: object };

const answerWithinMs = 10_000;

export class Webhooks {
  /** Where webhooks go. Without a receiver they fail. */
  receiver: Receiver | undefined;
  /** Decides what becomes of each new webhook. */
  fate: ((webhook: Webhook) => Fate) | undefined;
  readonly held: Webhook[] = [];
  /** Every try, oldest first. */
  readonly deliveries: Delivery[] = [];
  private readonly underWay = new Set<Promise<void>>();
  private readonly secret: () => string;
  private readonly now: () => number;
  private readonly observe: ((webhook: Webhook) => void) | undefined;

  constructor(secret: () => string, now: () => number, observe?: (webhook: Webhook) => void) {
    this.secret = secret;
    this.now = now;
    this.observe = observe;
  }

  /** Resolves once the receiver has answered. Never rejects. */
  async send(event: string, payload: Payload): Promise<void> {
    const guid = randomUUID();
    const body = JSON.stringify(payload);
    const headers = {
      'content-type': 'application/json',
      'x-github-event': event,
      'x-github-delivery': guid,
      'x-hub-signature-256': `sha256=${createHmac('sha256', this.secret()).update(body).digest('hex')}`,
    };
    const about = { installationId: payload.installation.id, repositoryId: payload.repository?.id ?? null };
    const webhook = { guid, event, action: payload.action ?? null, ...about, body, headers };
    this.observe?.(webhook);
    const fate = this.fate?.(webhook);
    if (fate === 'hold') this.held.push(webhook);
    else if (fate === 'drop') this.record(webhook, 0, false);
    else if (fate === 'duplicate') await Promise.all([this.deliver(webhook), this.deliver(webhook)]);
    else if (fate !== 'lose') await this.deliver(webhook);
  }

  /** Sends a webhook again, with the same GUID. */
  redeliver(webhook: Webhook): Promise<void> {
    return this.deliver(webhook, true);
  }

  hold(): void {
    this.fate = () => 'hold';
  }

  /** Clears `fate` and sends the held webhooks one by one, as `arrange` orders them. */
  async release(arrange: (held: Webhook[]) => Webhook[] = (held) => held): Promise<void> {
    this.fate = undefined;
    for (const webhook of arrange(this.held.splice(0))) await this.deliver(webhook);
  }

  /** Resolves when none is under way. */
  async settled(): Promise<void> {
    while (this.underWay.size > 0) await Promise.all(this.underWay);
  }

  deliver(webhook: Webhook, redelivery = false): Promise<void> {
    const trip = this.post(webhook).then((status) => {
      this.underWay.delete(trip);
      this.record(webhook, status, redelivery);
    });
    this.underWay.add(trip);
    return trip;
  }

  private async post(webhook: Webhook): Promise<number> {
    const { receiver } = this;
    try {
      if (receiver === undefined) return 0;
      if (typeof receiver === 'function') {
        const status = await receiver(webhook);
        return typeof status === 'number' ? status : 200;
      }
      const { headers, body } = webhook;
      const reply = await fetch(receiver, {
        method: 'POST',
        headers,
        body,
        signal: AbortSignal.timeout(answerWithinMs),
      });
      await reply.arrayBuffer();
      return reply.status;
    } catch {
      return typeof receiver === 'function' ? 500 : 0;
    }
  }

  private record(webhook: Webhook, status: number, redelivery: boolean): void {
    // GitHub's delivery ids are too large for a double.
    const id = 2n ** 61n + BigInt(this.deliveries.length + 1);
    this.deliveries.push({ ...webhook, id, atMs: this.now(), status, redelivery });
  }
}
