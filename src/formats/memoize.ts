/** Remembers the last `capacity` answers to a question whose answer never changes. A failure is not remembered. */
export function memoize<Answer>(capacity: number) {
  const answers = new Map<string, Answer>();
  return async (question: string, ask: () => Promise<Answer>): Promise<Answer> => {
    const answer = answers.has(question) ? (answers.get(question) as Answer) : await ask();
    answers.delete(question);
    answers.set(question, answer);
    for (const oldest of answers.keys()) {
      if (answers.size <= capacity) break;
      answers.delete(oldest);
    }
    return answer;
  };
}

/** `ask`, with one call for the same arguments, also while that is under way. Nothing, or a failure, is asked for again. */
export function askedOnce<Args extends unknown[], Answer>(ask: (...args: Args) => Promise<Answer>) {
  const answers = new Map<string, Promise<Answer>>();
  return (...args: Args): Promise<Answer> => {
    const answer = answers.get(String(args)) ?? ask(...args);
    answers.set(String(args), answer);
    const forget = () => answers.delete(String(args));
    answer.then((found) => found ?? forget(), forget);
    return answer;
  };
}
