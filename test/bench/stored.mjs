import Database from 'better-sqlite3';
import { databaseFile } from '../../dist/store/sqlite.js';

/**
 * Copies the store's one landed unit `count` times, with its journal, artifacts and deliveries, as if the same person
 * had asked on the same repository over the last four weeks. The App must be stopped.
 */
export function storeFinishedUnits(dataDir, count) {
  const db = new Database(databaseFile(dataDir));
  const { id } = db.prepare("select id from units where state = 'landed'").get();
  db.exec(`
    pragma journal_mode = off; pragma synchronous = off; pragma cache_size = -500000;
    create temp table copies as
      with recursive counted(n) as (select 1 union all select n + 1 from counted where n < ${count})
      select n, lower(hex(randomblob(5))) as copy, 3600000 + n * ${Math.floor((28 * 86_400_000) / count)} as age
      from counted group by copy order by copy`);
  const copyRows = (table, where, changed) => {
    const columns = db.pragma(`table_info(${table})`).map(({ name }) => changed[name] ?? name);
    db.exec(`
      create temp table original as select * from ${table} where ${where};
      insert into ${table} select ${columns.join()} from copies cross join original;
      drop table original`);
  };
  const earlier = { opened_at: 'opened_at - age', changed_at: 'changed_at - age', wake_at: 'wake_at - age' };
  copyRows('units', 'true', { id: 'copy', pr: '1000 + n', candidate: 'lower(hex(randomblob(20)))', ...earlier });
  copyRows('events', `subject = '${id}'`, { subject: 'copy' });
  copyRows('artifacts', 'true', { unit: 'copy' });
  copyRows('deliveries', 'true', { id: 'copy || id', topic: 'topic || n' });
  db.close();
}
