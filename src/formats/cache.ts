import { LRUCache } from 'lru-cache';

/** With `period`, an answer holds until the clock `now` enters its next period of `ms`. */
type CacheOptions = { max: number; period?: { now(): number; ms: number } };

/** The latest answers to questions. Callers never share a question that is under way, so never its failure or abort. */
export class AnswerCache<Answer> {
  readonly #kept: LRUCache<string, { answer: Answer }>;
  readonly #period: CacheOptions['period'];

  constructor({ max, period }: CacheOptions) {
    this.#kept = new LRUCache({ max });
    this.#period = period;
  }

  #keyOf(question: string): string {
    return this.#period ? `${Math.floor(this.#period.now() / this.#period.ms)} ${question}` : question;
  }

  forget(question: string): void {
    this.#kept.delete(this.#keyOf(question));
  }

  async get(question: string, ask: () => Promise<Answer>): Promise<Answer> {
    const key = this.#keyOf(question);
    const kept = this.#kept.get(key) ?? { answer: await ask() };
    this.#kept.set(key, kept);
    return kept.answer;
  }
}

/** `ask`, with one call for the same arguments, also while that is under way. Nothing, or a failure, is asked for again. */
export function askedOnce<Args extends unknown[], Answer>(ask: (...args: Args) => Promise<Answer>) {
  // Unlike `max`, `maxSize` allocates nothing in advance, and every delivery makes several of these.
  const answers = new LRUCache<string, Promise<Answer>>({ maxSize: 10_000, sizeCalculation: () => 1 });
  return (...args: Args): Promise<Answer> => {
    const answer = answers.get(String(args)) ?? ask(...args);
    answers.set(String(args), answer);
    const forget = () => answers.delete(String(args));
    answer.then((found) => found ?? forget(), forget);
    return answer;
  };
}
