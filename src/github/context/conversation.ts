// GraphQL, because REST tells neither which threads are resolved nor who edited a text and when.

import { at, type Client, query } from '../client.ts';
import { type Page, page, toTheEnd } from '../fields.ts';

export type Author = { __typename: string; login: string } | null;

export type Written = { body: string; createdAt: string; author: Author; lastEditedAt: string | null; editor: Author };

export type Comment = Written & { fullDatabaseId: string; isMinimized: boolean };
type PullReview = Comment & { state: string; submittedAt: string | null };
type LineComment = Comment & { diffHunk: string };

type ThreadPlace = { id: string; isResolved: boolean; path: string; line: number | null; startLine: number | null };

export type ReviewThread = ThreadPlace & { comments: LineComment[] };

type Pull = Written & {
  title: string;
  timelineItems: { nodes: { createdAt: string; previousTitle: string }[] };
  comments: Page<Comment>;
  reviews: Page<PullReview>;
  reviewThreads: Page<ThreadPlace & { comments: Page<LineComment> }>;
};

type PullConversation = {
  title: string;
  /** Oldest first. */
  renames: { createdAt: string; previousTitle: string }[];
  description: Written;
  comments: Comment[];
  reviews: PullReview[];
  threads: ReviewThread[];
};

const written = 'body createdAt lastEditedAt author { __typename login } editor { __typename login }';
const comment = `${written} fullDatabaseId isMinimized`;
const lineComments = page(`${comment} diffHunk`);

const renames = `timelineItems(last: 100, itemTypes: [RENAMED_TITLE_EVENT]) {
  nodes { ... on RenamedTitleEvent { createdAt previousTitle } }
}`;

export const queries = {
  issue: `query IssueConversation($owner: String!, $repo: String!, $number: Int!, $comments: String) {
    repository(owner: $owner, name: $repo) {
      issue(number: $number) { title ${written} ${renames} comments(first: 100, after: $comments) ${page(comment)} }
    }
  }`,
  conversation: `query Conversation(
    $owner: String!, $repo: String!, $number: Int!, $comments: String, $reviews: String, $threads: String,
    $withComments: Boolean = false, $withReviews: Boolean = false, $withThreads: Boolean = false
  ) {
    repository(owner: $owner, name: $repo) {
      pullRequest(number: $number) {
        title ${written} ${renames}
        comments(first: 100, after: $comments) @include(if: $withComments) ${page(comment)}
        reviews(first: 100, after: $reviews) @include(if: $withReviews) ${page(`${comment} state submittedAt`)}
        reviewThreads(first: 100, after: $threads) @include(if: $withThreads)
          ${page(`id isResolved path line startLine comments(first: 100) ${lineComments}`)}
      }
    }
  }`,
  threadReplies: `query ThreadReplies($id: ID!, $after: String) {
    node(id: $id) { ... on PullRequestReviewThread { comments(first: 100, after: $after) ${lineComments} } }
  }`,
};

/** Everything said on a pull request. It takes one request unless some list has more than 100 entries. */
export async function readConversation(client: Client, repo: string, number: number): Promise<PullConversation> {
  const ask = async (variables: object) => {
    const wanted = { ...at(repo), number, ...variables };
    return (await query<{ repository: { pullRequest: Pull } }>(client, queries.conversation, wanted)).repository
      .pullRequest;
  };
  const replies = (id: string) => async (after: string | null) =>
    (await query<{ node: { comments: Page<LineComment> } }>(client, queries.threadReplies, { id, after })).node
      .comments;

  const pull = await ask({ withComments: true, withReviews: true, withThreads: true });
  const [comments, reviews, firstPages] = await Promise.all([
    toTheEnd(pull.comments, async (after) => (await ask({ withComments: true, comments: after })).comments),
    toTheEnd(pull.reviews, async (after) => (await ask({ withReviews: true, reviews: after })).reviews),
    toTheEnd(pull.reviewThreads, async (after) => (await ask({ withThreads: true, threads: after })).reviewThreads),
  ]);
  const threads = await Promise.all(
    firstPages.map(async (thread) => ({ ...thread, comments: await toTheEnd(thread.comments, replies(thread.id)) })),
  );
  return { title: pull.title, renames: pull.timelineItems.nodes, description: pull, comments, reviews, threads };
}

export async function readIssueConversation(client: Client, repo: string, number: number): Promise<PullConversation> {
  type Found = { repository: { issue: Omit<Pull, 'reviews' | 'reviewThreads'> } };
  const ask = async (comments?: string | null) =>
    (await query<Found>(client, queries.issue, { ...at(repo), number, comments })).repository.issue;
  const issue = await ask();
  const comments = await toTheEnd(issue.comments, async (after) => (await ask(after)).comments);
  return {
    title: issue.title,
    renames: issue.timelineItems.nodes,
    description: issue,
    comments,
    reviews: [],
    threads: [],
  };
}
