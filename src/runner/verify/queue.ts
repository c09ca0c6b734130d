/** What a run is told while it has its slot. */
export type Slot = {
  /** Aborts when the run is dropped. */
  signal: AbortSignal;
  /** How many runs of its attempt are under way, itself included. */
  sharers(): number;
  /** Whether some attempt has used more than one slot since this run began. */
  wasCrowded(): boolean;
};

/** Of the runs that nobody waits for yet, a lower `rank` starts first. `isAlone` keeps the attempt's other runs away. */
type Terms = { rank: number; isAlone?: boolean };

type Job = Terms & {
  isWanted: boolean;
  isRunning: boolean;
  wasCrowded: boolean;
  start(): void;
  drop(): void;
  ended: Promise<unknown>;
};

export type RunQueue = ReturnType<typeof createRunQueue>;
export type Lane = ReturnType<RunQueue['join']>;

/** An attempt that waits for no run is busy with something else, such as its agent, which takes a slot too. */
const loadOf = (jobs: ReadonlySet<Job>): number =>
  [...jobs].filter(({ isRunning }) => isRunning).length + Number(![...jobs].some(({ isWanted }) => isWanted));

const order = (job: Job): number => (job.isWanted ? Number(job.isAlone ?? false) - 2 : job.rank);

/**
 * Shares a machine's `slots` among the runs of checks of all attempts. Each attempt can always have one run that it waits
 * for, so nothing that decides waits for evidence or for another attempt. Further runs get the slots that are left over.
 */
export function createRunQueue(slots: number) {
  const attempts = new Set<Set<Job>>();
  const allJobs = () => [...attempts].flatMap((own) => [...own].map((job) => ({ job, own })));

  function mayStart(job: Job, own: ReadonlySet<Job>): boolean {
    const running = [...own].filter(({ isRunning }) => isRunning);
    if (job.isAlone) return running.length === 0;
    if (job.isWanted && !running.some(({ isWanted }) => isWanted)) return true;
    if (allJobs().some(({ job: other }) => other.isAlone && (other.isRunning || !job.isWanted))) return false;
    return [...attempts].reduce((total, jobs) => total + loadOf(jobs), 0) < slots;
  }

  function dispatch(): void {
    for (const { job, own } of allJobs().sort((a, b) => order(a.job) - order(b.job)))
      if (!job.isRunning && mayStart(job, own)) job.start();
    if ([...attempts].some((own) => loadOf(own) > 1)) for (const { job } of allJobs()) job.wasCrowded ||= job.isRunning;
  }

  /** One attempt's way into the queue. It counts as a user of the machine until `leave`. */
  function join() {
    const own = new Set<Job>();
    attempts.add(own);
    let hasLeft = false;
    const unwanted = () => [...own].filter(({ isWanted }) => !isWanted);

    function enqueue<Result>(terms: Terms, work: (slot: Slot) => Promise<Result>, forget: () => void) {
      const dropped = new AbortController();
      const slot: Slot = {
        signal: dropped.signal,
        sharers: () => [...own].filter(({ isRunning }) => isRunning).length,
        wasCrowded: () => job.wasCrowded,
      };
      let begin = () => {};
      const done = new Promise<void>((resolve) => {
        begin = resolve;
      })
        .then(() => dropped.signal.throwIfAborted())
        .then(() => work(slot))
        .finally(() => {
          own.delete(job);
          dispatch();
        });
      const job: Job = {
        ...terms,
        ...{ isWanted: false, isRunning: false, wasCrowded: false },
        start() {
          job.isRunning = true;
          begin();
        },
        drop() {
          if (!own.has(job) || dropped.signal.aborted) return;
          forget();
          dropped.abort();
          if (!job.isRunning) own.delete(job);
          begin();
        },
        ended: done.catch(() => dropped.signal.aborted || forget()),
      };
      own.add(job);
      return { job, done };
    }

    return {
      /** A run that is not yet in the queue. It is made once, unless it throws or is dropped. */
      plan<Result>(terms: Terms, work: (slot: Slot) => Promise<Result>) {
        let queued: ReturnType<typeof enqueue<Result>> | undefined;
        const forget = () => {
          queued = undefined;
        };
        function ask(isWanted: boolean): Promise<Result> {
          if (hasLeft) throw new Error('A check was to run after its attempt had ended.');
          queued ??= enqueue(terms, work, forget);
          const { job, done } = queued;
          job.isWanted ||= isWanted;
          if (job.isAlone && own.has(job)) for (const other of unwanted()) if (other.isRunning) other.drop();
          dispatch();
          return done;
        }
        return {
          /** Lets it run whenever a slot is free. */
          foresee: (): void => void ask(false),
          want: (): Promise<Result> => ask(true),
          /** Stops it, unless it has ended. */
          drop: (): void => queued?.job.drop(),
        };
      },
      dropUnwanted(): void {
        for (const job of unwanted()) job.drop();
      },
      /** Resolves once no run of the attempt is left. */
      async leave(): Promise<void> {
        hasLeft = true;
        const jobs = [...own];
        for (const job of jobs) job.drop();
        await Promise.all(jobs.map(({ ended }) => ended));
        attempts.delete(own);
        dispatch();
      },
    };
  }

  return { join };
}
