import { plural } from '../../formats/text.ts';
import { type Problem, starterPolicy } from '../../policy/parse.ts';
import type { Deadlock } from '../../policy/reviewers.ts';
import type { ApprovalPolicy, Policy } from '../../policy/schema.ts';
import { policyPaths } from '../../unit/names.ts';
import { isFinal, type Unit } from '../../unit/state.ts';
import type { Where } from '../../unit/target.ts';
import { targetRules } from '../../unit/target-rules.ts';
import { bulletsOf, listed } from '../format.ts';
import { fence, paragraphs } from '../markdown/markup.ts';
import { block, code, login, words } from '../markdown/text.ts';
import { targetWords } from '../target-words.ts';
import { questionLine } from '../unit/question.ts';
import { states } from '../unit/status.ts';

const policyFile = code(policyPaths[0]);
const onDefaultBranch = `in ${policyFile} on the default branch`;

export const anyOf = (entries: readonly string[]): string =>
  listed(
    entries.map((entry) => code(entry)),
    'or',
  );

function whatFits(verb: string, unit: Unit): string {
  const { id, state, ending } = unit;
  if (ending && !isFinal(state)) return 'It is being stopped.';
  if (state === 'landed') return 'To take it back, revert its commit.';
  if (isFinal(state)) return `To run its task again, comment \`/agent retry ${id}\`.`;
  switch (state) {
    case 'stale':
      return `Its statement is void. Comment \`/agent refresh ${id}\`, then sign the new one.`;
    case 'unverified':
      return `A change that failed its checks can never be approved. Comment \`/agent revise ${id} <feedback>\`.`;
    case 'needs-review':
      return `Its ${targetRules(unit).board} shows the conflict, and how to sign \`/agent resolve ${id} replan\` or \`abort\`.`;
    case 'awaiting-answer':
      return `To answer its agent, comment \`/agent revise ${id} <answer>\`. To end the unit, comment \`/agent cancel ${id}\`.`;
    case 'blocked':
      return `Its ${targetRules(unit).board} shows an action to approve or reject. To end the unit, comment \`/agent cancel ${id}\`.`;
    case 'awaiting-approval':
      return verb === 'resolve'
        ? `It has no conflict. To let it land, use \`/agent approve ${id}\`.`
        : 'It is landing now.';
    default:
      return `Wait for it to finish, or comment \`/agent cancel ${id}\`.`;
  }
}

const waysToAnswer = (units: readonly Unit[]): string =>
  bulletsOf(
    units,
    10,
    ({ id, manifest }) =>
      `\`/agent revise ${id} <answer>\`, whose agent said: ${words(questionLine(manifest?.question?.text ?? ''), 160)}`,
  );

const deadlocks: Record<Deadlock['setting'], (approval: ApprovalPolicy) => string> = {
  self: () =>
    'Whoever asks for, revises or retries a unit may not approve it. Set `approval.self: true`, or name another reviewer',
  keys: () => 'Only people with a key under `approval.keys` can sign. Add their keys',
  reviewers: ({ reviewers }) => `Nobody with write access fits ${anyOf(reviewers)}. Change \`approval.reviewers\``,
  quorum: () => 'Lower `approval.quorum`, or widen `approval.reviewers`',
};

/** What the App answers when it does not do what was asked: the reason, then the remedy. */
export const replies = {
  notWriter: () =>
    'Only people with write access to this repository can use `/agent`. Ask a maintainer to comment for you.',
  targetEnded: (where: Where, state: string) =>
    `This ${targetWords(where).noun} is ${state}, so nothing can run or land on it. Use an open one.`,
  noPolicy: () =>
    paragraphs(
      `This repository has no policy yet. Save this as ${policyFile} on the default branch, put your own test command in it, and comment again. \`countersign init\` writes one that fits the project.`,
      fence(starterPolicy.trim(), 'yaml'),
    ),
  wrongPolicy: (path: string, problems: readonly Problem[], shared = '') =>
    paragraphs(
      `Nothing was started, because ${code(path)} on the default branch${shared && `, laid over that of ${code(shared)},`} has ${plural(problems.length, 'mistake')}:`,
      bulletsOf(
        problems,
        10,
        ({ line, key, message, remedy, inherited }) =>
          `Line ${line}${inherited ? ` in ${code(shared)}` : ''}${key ? `, ${code(key)}` : ''}: ${words(message, 500)} ${words(remedy, 500)}`,
      ),
      'Fix it there and comment again. `countersign validate` checks a policy before you push it.',
    ),
  policyTooLarge: (path: string) =>
    `${code(path)} is larger than the 256 KiB that a policy may be. Move long instructions into files.`,
  profileRemoved: (profile: string) =>
    `The policy no longer has a profile ${code(profile)} that can do this. Put it back ${onDefaultBranch}, or pick another from \`/agent help\`.`,
  forkNotAllowed: (profile: string, forks: string) =>
    `This pull request comes from a fork, where the policy lets ${forks === 'off' ? 'no profile' : 'only profiles that change nothing'} run. To allow ${code(profile)}, set \`forks: write\` ${onDefaultBranch}.`,
  notRequester: (profile: string, requesters: readonly string[]) =>
    `Only ${anyOf(requesters)} may start ${code(profile)}. Ask one of them, or change \`requesters\` ${onDefaultBranch}.`,
  botNotNamed: (bot: string, profile: string) =>
    `${login(bot)} is not among the \`bots\` that may start ${code(profile)}.`,
  noCodeowners: () =>
    `Nothing was started, because nobody could approve the result: \`approval.reviewers\` names \`codeowners\`, and the default branch has no CODEOWNERS file. Add one, or change that setting in ${policyFile}.`,
  nobodyCouldApprove: ({ setting, able }: Deadlock, approval: ApprovalPolicy) =>
    `Nothing was started, because the result could never land: it needs ${plural(approval.quorum, 'approval')}, and ${able === 0 ? 'nobody' : `only ${plural(able, 'person', 'people')}`} could give one. ${deadlocks[setting](approval)} ${onDefaultBranch}.`,
  budgetSpent: (which: string) =>
    `Nothing was started. ${words(which)} A unit's budget is \`budget\` in its profile. Daily budgets are the operator's, and start again at midnight UTC.`,
  tooManyOpen: (limit: number) =>
    `There are ${limit} open units here already, which is the limit. Approve, reject or cancel one first; \`/agent status\` lists them.`,
  tooManyThisHour: (limit: number) =>
    `You have started ${plural(limit, 'unit')} in the last hour, which is the limit. Try again later, or ask the operator to raise \`COUNTERSIGN_UNITS_PER_HOUR\`.`,
  packetTooLarge: () =>
    'The task and its profile come to more than the 1 MiB that a packet may hold. Shorten the task, or put the long part in a file.',
  imageRefused: ({ message, output, remedy }: Record<'message' | 'output' | 'remedy', string>) =>
    paragraphs(`Nothing was started. ${words(message, 700)} ${remedy}`, output && block(output)),
  noTask: (profile: string) => `What should ${code(profile)} do? Say it after the name: \`/agent ${profile} <task>\`.`,
  nothingToReview: (profile: string) =>
    `${code(profile)} reviews pull requests, and this is an issue. \`/agent help\` lists the other profiles.`,
  nothingToSync: () => '`/agent sync` merges the base branch into a pull request, and this is an issue.',
  upToDate: (branch: string) =>
    `This pull request already has everything from ${code(branch)}, so there is nothing to merge.`,
  unrelated: (branch: string) =>
    `This pull request shares no history with ${code(branch)}, so it has to be merged by hand.`,
  retargeted: (branch: string) => `The pull request is now for ${code(branch)}, which nobody has asked to merge in.`,
  cannotMerge: (profile: string) =>
    `${code(profile)} cannot resolve conflicts. Name a profile that changes files and is not governed: \`/agent sync <profile>\`.`,
  whichMerger: (able: readonly string[]) =>
    able.length > 0
      ? `Name the profile that should resolve conflicts: ${anyOf(able.map((name) => `/agent sync ${name}`))}.`
      : `A merge needs a profile that changes files and is not governed. Add one ${onDefaultBranch}.`,
  secondUnit: (unit: string, waiting: string, buildsOn: boolean) =>
    `That started a second unit, \`${unit}\`, which ${buildsOn ? 'builds' : 'does not build'} on \`${waiting}\`. If you meant it as feedback, comment \`/agent cancel ${unit}\`, then \`/agent revise ${waiting} <feedback>\`.`,
  readAsAnswer: ({ id }: Unit) =>
    `That was read as your answer to unit \`${id}\`, whose agent goes on with it. If you meant something else, correct it with \`/agent revise ${id} <feedback>\`, or end it with \`/agent cancel ${id}\`.`,
  whichQuestion: (units: readonly Unit[]) =>
    paragraphs(
      'More than one unit awaits your answer, so nothing was done. Comment again and name the one you mean:',
      waysToAnswer(units),
    ),
  othersQuestion: (units: readonly Unit[]) =>
    paragraphs(
      'Nothing was done, because the agent waits for whoever asked it. To answer in their place, name the unit:',
      waysToAnswer(units),
    ),
  forkMoved: () =>
    "The fork was pushed to after that feedback, and a fork's new code runs only when someone asks. Look at what was pushed.",
  revisionWouldBar: () =>
    `Nothing was started: whoever revises a unit may not approve it, and then too few people could sign this one. Have its requester give your feedback with \`/agent revise\`, or set \`approval.revisers: true\` ${onDefaultBranch}.`,
  revisionBars: (unit: string) =>
    `Since you gave feedback on \`${unit}\`, someone else must approve it. \`approval.revisers: true\` in the policy would let you.`,
  triggerRefused: (when: string, reply: string) =>
    `The policy's \`${when}\` trigger could not start a unit.\n\n${reply}`,
  triggersPaused: (most: number) =>
    `Triggers have started ${most} units that change code since a person last pushed, so they start no more until someone does. \`/agent\` commands still work.`,
  conflict: (unit: Unit, files: readonly string[]) =>
    paragraphs(
      unit.terms.other
        ? `Merging anew, the work of \`${unit.id}\` does not settle or no longer fits:`
        : `The change of \`${unit.id}\` no longer applies. It conflicts with the ${targetWords(unit).basis} in:`,
      bulletsOf(files, 20, (file) => code(file)),
      `Comment \`/agent retry ${unit.id}\` to do the task again on the current head.`,
    ),
  mergeWaits: (branch: string) =>
    `A merge of ${code(branch)} as it is now already waits in this pull request's stack, so nothing was started. \`/agent status\` lists the units.`,
  alreadyBeneath: (unit: string) =>
    `The stack beneath \`${unit}\` already makes its change. It keeps its work, and ends once that has landed.`,
  rebuiltAfter: (unit: string, lower: string) =>
    `Unit \`${unit}\` is rebuilt by itself once \`${lower}\`, which is beneath it, is ready. To move it to the bottom of the stack instead, comment \`/agent refresh ${unit} alone\`.`,
  underWay: (unit: string) => `Unit \`${unit}\` is on it. Its check shows how far it is.`,
  unknownUnit: (unit: string) =>
    `This conversation has no unit ${code(unit)}. \`/agent status\` lists the ones it has.`,
  noUnitFits: (verb: string) =>
    `There is no unit to ${verb} here. \`/agent status\` lists the units.${verb === 'revise' ? ' To have what is already here changed, comment `/agent <profile> <task>`.' : ''}`,
  whichUnit: (verb: string, units: readonly { unit: Unit; task: string }[]) =>
    paragraphs(
      'More than one unit fits. Comment again and name the one you mean:',
      bulletsOf(
        units.toReversed(),
        10,
        ({ unit: { id, profile, state }, task }) =>
          `\`/agent ${verb} ${id}\` for ${code(profile)}, ${states[state].label}${task.trim() && `: ${words(task, 120)}`}`,
      ),
    ),
  wrongState: (verb: string, unit: Unit) =>
    `Unit \`${unit.id}\` is ${states[unit.state].label}, so there is nothing to ${verb}. ${whatFits(verb, unit)}`,
  fault: (id: string) =>
    `Countersign could not handle this command, and the fault is its own. Try again. If it repeats, ask the operator to look for \`${id}\` in the log.`,
};

export const orphanedCheck = {
  status: 'completed',
  conclusion: 'neutral',
  title: 'Lost: Countersign has no record of this unit',
  summary:
    'Its store was probably restored from a backup made before the unit began. Nothing will land from it. Comment the command again to start afresh.',
} as const;

export const orphanWasApproved =
  'Its store was probably restored from a backup made before the unit began. Its change was approved, and needs no further signature.';

export const addressed = (to: string, reply: string): string => `@${to}${reply.startsWith('#') ? '\n\n' : ' '}${reply}`;

export const profileNames = (policy: Policy): string => anyOf(Object.keys(policy.profiles));
