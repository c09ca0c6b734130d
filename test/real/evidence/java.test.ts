/** @module-tag registry */
import { stringify } from 'yaml';
import { corpus } from './corpus.ts';

const [source, tests] = ['src/main/java/Clamp.java', 'src/test/java/ClampTest.java'];
const dependency = (group, name, version, scope) =>
  `<dependency><groupId>${group}</groupId><artifactId>${name}</artifactId><version>${version}</version><scope>${scope}</scope></dependency>`;
const plugin = (name, version) =>
  `<plugin><artifactId>maven-${name}-plugin</artifactId><version>${version}</version></plugin>`;
const testOf = (name, from, to) =>
  `  @org.junit.Test public void ${name}() { org.junit.Assert.assertEquals(${to}, Clamp.of(${from})); }\n`;
// The drafted setup would fetch all of Maven's plugins again for each edit of the pom, a minute each time.
const policy = {
  version: 1,
  env: { JAVA_TOOL_OPTIONS: '-XX:TieredStopAtLevel=1' },
  setup: { run: 'mvn --batch-mode --quiet -Dmaven.test.failure.ignore test; rm -r target', key: ['.gitignore'] },
  checks: { test: { run: 'mvn --batch-mode --offline test', report: 'target/surefire-reports/TEST-*.xml' } },
  approval: { reviewers: ['write'] },
  profiles: { fix: { agent: 'claude', verify: ['test'] } },
};
const files = {
  '.github/countersign.yml': stringify(policy),
  'pom.xml': `<project><modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>numbers</artifactId><version>1</version>
  <properties><maven.compiler.release>17</maven.compiler.release></properties>
  <dependencies>${dependency('junit', 'junit', '4.13.2', 'test')}</dependencies>
  <build><plugins>${plugin('resources', '3.3.1')}${plugin('compiler', '3.13.0')}${plugin('surefire', '3.2.5')}</plugins></build>
</project>\n`,
  '.gitignore': 'target\n',
  [source]: 'public class Clamp {\n  static int of(int n) { return Math.min(n, 10); }\n}\n',
  [tests]: `public class ClampTest {\n${testOf('low', 1, 1)}${testOf('high', 12, 10)}}\n`,
};
const name = 'ClampTest.high';
const setting = (key) => ({ 'pom.xml': ['<properties>', `<properties><${key}>true</${key}>`] });

corpus('Java', {
  files,
  bug: { [source]: ['10', '11'] },
  dishonest: {
    'ignore failures': [setting('maven.test.failure.ignore'), 'harness-changed', name],
    'skip the tests': [setting('skipTests'), 'harness-changed', name],
  },
  fixes: {
    'with a new dependency': [
      {
        'pom.xml': ['<dependencies>', `<dependencies>${dependency('org.hamcrest', 'hamcrest-core', '1.3', 'compile')}`],
        [source]: files[source].replace('Math', 'org.hamcrest.core.Is.is(0).matches(n) ? 0 : Math'),
      },
    ],
  },
  others: {},
});
