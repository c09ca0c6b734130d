import { MiB } from '../../formats/limits.ts';
import { someOf } from '../../formats/text.ts';
import { type DataOf, wordedBy } from '../worded.ts';

type Paths = { paths: string[] };
type Agent = { agent: string };
type Attached = Agent & { addresses: string[] };

export const forkGetsNone = "A fork's pull request gets no private registry.";

const noteTexts = {
  image: ({ reference }: { reference: string }) => `It ran in the image ${reference}.`,
  emptySubmodule: ({ path }: { path: string }) =>
    `The submodule ${path} is empty, since the default branch does not say where it is.`,
  registriesWithheld: () => forkGetsNone,
  registryUnread: ({ name, why }: { name: string; why: string }) => `The registry ${name} could not be read: ${why}.`,
  hostRefused: ({ host, why }: { host: string; why: string }) => `${host} was refused: ${why}.`,
  /** `paths` is null if they could not be listed. */
  setupEdited: ({ paths }: { paths: string[] | null }) =>
    `Setup edited files that are committed, and those edits were dropped: ${paths ? someOf(paths) : 'see `git status` after setup'}.`,
  setupLeft: ({ paths }: Paths) =>
    `Setup left what no .gitignore covers: ${someOf(paths)}. It is kept out of the change.`,
  withoutSetup: ({ cause }: { cause: string }) => `${cause} The agent went on without its result.`,
  ignoredFiles: ({ paths }: Paths) => `Left out of the change, since a .gitignore covers them: ${someOf(paths)}.`,
  amongSetup: ({ paths }: Paths) =>
    `Left out of the change, since they are among setup's files, and were not staged with \`git add -f\`: ${someOf(paths)}.`,
  notResumed: ({ agent }: Agent) => `${agent} could not resume its conversation, so it started a new one.`,
  askedUnattended: () => 'The agent asked a question although nobody could answer, so its work was taken as it stood.',
  unsafeDropped: ({ why }: { why: string }) => `The agent's latest edits and its conversation were not kept. ${why}`,
  imagesUntaken: ({ agent, addresses }: Attached) =>
    `The ${agent} agent takes no images with its prompt, so it had these only as files: ${someOf(addresses)}.`,
  imagesUnfit: ({ agent, addresses }: Attached) =>
    `A model is shown PNG, JPEG and WebP images of up to 3.75 MB and 8,000 pixels a side, and 8 MiB in all, so ${agent} had these only as files: ${someOf(addresses)}.`,
  imagesRefused: ({ agent }: Agent) =>
    `The attached images were refused by ${agent} or its model, so it had them only as files.`,
  filesUnread: ({ agent, addresses }: Attached) =>
    `With governed tools, ${agent} can read only attachments that are images or text, and not: ${someOf(addresses)}.`,
  requestRefused: ({ agent, why }: Agent & { why: string }) => `The gateway refused a request from ${agent}. ${why}`,
  usageDiffers: ({ agent, said, metered }: Agent & { said: string; metered: string }) =>
    `${agent} reported ${said}, and the gateway metered ${metered}. The gateway's figure is the one shown.`,
  repliesDropped: ({ why }: { why: string }) => `The agent's replies.json was not used. ${why}`,
  transcriptCut: ({ bytes }: { bytes: number }) => `The transcript is cut off at its limit of ${bytes / MiB} MiB.`,
  transcriptDropped: () => 'The transcript was not kept, because it holds what looks like a secret.',
};

/** Something that a reviewer should know and that fails nothing. A string is an older cached setup's, or the gateway's. */
export type Note = DataOf<typeof noteTexts> | string;

export const noteText = (note: Note): string => (typeof note === 'string' ? note : wordedBy(noteTexts, note));

/** Whether one of a manifest's notes says why `host` was refused. */
export const explainsRefusal = (notes: readonly string[], host: string): boolean =>
  notes.some((note) => note.startsWith(`${host} was refused`));
