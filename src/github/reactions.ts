import { at, type Client } from './client.ts';

type Reaction = '+1' | '-1' | 'confused' | 'eyes' | 'rocket';

/** GitHub's REST API has no reactions on a review's body. */
export type Reactable = { kind: 'comment' | 'inline'; id: number };

/** Returns the reaction's id. GitHub keeps one of each kind per person, so repeating it is harmless. */
export async function addReaction({ rest }: Client, repo: string, { kind, id }: Reactable, content: Reaction) {
  const add =
    kind === 'inline' ? rest.reactions.createForPullRequestReviewComment : rest.reactions.createForIssueComment;
  return Number((await add({ ...at(repo), comment_id: id, content })).data.id);
}
