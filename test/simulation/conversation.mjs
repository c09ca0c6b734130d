// Every answer and correction holds a word of its own, by which it is followed into packets, commits and checks.

export const wordOf = (commentId) => `word-${commentId}-x`;
export const wordsIn = (...texts) => JSON.stringify(texts).match(/word-\d+-x/g) ?? [];

/** What an agent that cannot resume its conversation gets to read. */
export const wordsGiven = ({ task, previous }) => wordsIn(task, previous?.feedback, previous?.exchanges);

const ended = ['rejected', 'cancelled', 'failed'];

/** `briefs` has, by unit, the words of the last packet that an agent acted on. */
export function violationsOfConversation({ github, journals, briefs, delivered, rolledBack }) {
  const violations = [];
  const expect = (holds, otherwise) => holds || violations.push(otherwise);
  const said = github.comments.filter(({ feedback }) => feedback);
  const byApp = (marker) =>
    github.comments.filter(({ by, body, deleted }) => by.endsWith('[bot]') && !deleted && body.includes(marker));
  const took = (unit, { id }) => unit.handled.has(`comment-${id}`) && unit.cause.id !== String(id);

  // A journal that a restore rolled back is set aside, with what it had taken.
  const owed = rolledBack.size > 0 ? [] : said.filter(({ id, by }) => delivered.has(id) && by !== 'stranger');
  for (const comment of owed) {
    const takers = journals.filter(({ state }) => state.handled.has(`comment-${comment.id}`));
    const replied = byApp(`<!-- countersign:reply:comment-${comment.id}:`).length > 0;
    expect(
      takers.length === 1 || (takers.length === 0 && replied),
      `${takers.length} units took ${wordOf(comment.id)}`,
    );
  }
  for (const { state: unit, entries } of journals) {
    const { id, state, candidate } = unit;
    if (state === 'awaiting-answer' && !rolledBack.has(id)) {
      const posted = byApp('<!-- countersign:question:').filter(({ body }) =>
        body.includes(unit.manifest.question.text),
      );
      expect(posted.length === 1, `${id} awaits an answer to a question that is posted ${posted.length} times`);
    }
    const shown = [
      github.checks.findLast(({ name }) => name.includes(id))?.summary,
      byApp(`<!-- countersign:status:${id}:`).at(-1)?.body,
    ];
    for (const comment of said.filter((one) => took(unit, one))) {
      const word = wordOf(comment.id);
      const takenAt = entries.findIndex(({ event }) => event.trigger?.id === String(comment.id));
      const wentBack = entries.slice(takenAt).some(({ event }) => event.type === 'restored');
      const toldOf = ({ text, after }) => after >= comment.id && text.includes(id);
      const isExcused = wentBack && github.setbacks.some(toldOf);
      const counted = Number(/(\d+) earlier comments? waits? too/.exec(shown.join())?.[1] ?? 0);
      const unshown = unit.feedback.filter(({ packet }) => packet === null).slice(0, counted);
      const isKept = briefs.get(id)?.includes(word) || wordsIn(shown, unshown).includes(word);
      expect(isKept || wentBack || ended.includes(state) || rolledBack.has(id), `${id} is ${state} and lost ${word}`);
      if (!['awaiting-approval', 'landed', 'handed-over'].includes(state)) continue;
      expect(
        github.heardIn(candidate.commit).includes(word) || isExcused,
        `${id} is ${state} with a candidate that predates ${word}`,
      );
      const signed = unit.approvals.some(({ by }) => by.login === comment.by);
      expect(!signed || wentBack, `${id} was approved by who said ${word}`);
    }
  }
  return violations;
}
