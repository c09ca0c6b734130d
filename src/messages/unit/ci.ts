// What must be said of the repository's own CI wherever a change is said to have passed its checks.
import { failingJobsOf } from '../../unit/packet.ts';
import type { UnitView } from '../../unit/view.ts';
import { listed } from '../format.ts';
import { sentences } from '../markdown/markup.ts';
import { code } from '../markdown/text.ts';

type Seen = Pick<UnitView, 'unit' | 'packet' | 'ci'>;

/** `brief` is for a title, and `lead` introduces the jobs. Both are plain text. */
type CiCaveat = { brief: string; lead: string; jobs: string[] };

/** The gravest first. A unit that no longer waits does not follow its CI, so it speaks of the past. */
function ciCaveats({ unit, packet, ci }: Seen): CiCaveat[] {
  const waits = unit.state === 'awaiting-approval';
  const having = (wanted: string) => ci.flatMap(({ name, status }) => (status === wanted ? name : []));
  const ran = [...ci, ...(unit.manifest?.checks ?? []).filter(({ skipped }) => !skipped)].map(({ name }) => name);
  const unfinished = waits ? 'is still running' : 'had not finished';
  const caveats = [
    { brief: 'CI failed', lead: "The repository's CI failed", jobs: having('failed') },
    { brief: 'CI was cancelled', lead: "The repository's CI was cancelled", jobs: having('cancelled') },
    {
      brief: 'failing CI was not rerun',
      lead: 'Failing in CI before this change, and not among its checks',
      jobs: failingJobsOf(packet).filter((name) => !ran.includes(name)),
    },
    { brief: `CI ${unfinished}`, lead: `The repository's CI ${unfinished}`, jobs: having('pending') },
  ].filter(({ jobs }) => jobs.length > 0);
  const isSilent = waits && packet.policy.rules.profile.ci && unit.candidate.branch && ci.length === 0;
  const silence = { brief: 'CI has not reported', lead: "The repository's CI has not reported", jobs: [] };
  return isSilent ? [...caveats, silence] : caveats;
}

/** The gravest caveat of each commit, as in "CI failed". Empty if there is none. */
export const ciVerdict = (views: UnitView[]): string =>
  listed([...new Set(views.flatMap((view) => ciCaveats(view)[0]?.brief ?? []))]);

export const ciWarnings = (view: UnitView): string =>
  sentences(
    ...ciCaveats(view).map(({ lead, jobs }) => {
      const names = jobs.map((name) => code(name));
      return jobs.length > 0 ? `**${lead}:** ${listed(names, 'and', 3, view)}.` : `**${lead}.**`;
    }),
  );

/** For a terminal. */
export const ciLines = (view: Seen): string[] =>
  ciCaveats(view).map(({ lead, jobs }) => `${lead}${jobs.length > 0 ? `: ${listed(jobs)}` : ''}.`);
