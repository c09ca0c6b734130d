import type { Compilable, CompiledQuery, QueryResult } from 'kysely';
import type { Database } from './store.ts';

/**
 * A query whose SQL is built once, for those that run many times in every step. `build` gets stand-ins for the
 * values, so it may only hand them to the query.
 */
export function prepared<Values extends object, Row>(build: (db: Database, values: Values) => Compilable<Row>) {
  const standIns = new Proxy({} as Values, { get: (_target, name) => `\0${String(name)}` });
  const byDialect = new Map<unknown, CompiledQuery<Row>>();
  return (db: Database, values: Values): Promise<QueryResult<Row>> => {
    const executor = db.getExecutor();
    const query = byDialect.get(executor.adapter.constructor) ?? build(db, standIns).compile();
    byDialect.set(executor.adapter.constructor, query);
    const parameters = query.parameters.map((given) =>
      typeof given === 'string' && given.startsWith('\0') ? values[given.slice(1) as keyof Values] : given,
    );
    return executor.executeQuery({ ...query, parameters });
  };
}
