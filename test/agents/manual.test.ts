import { expect, test } from 'vitest';
import { agentsManual } from '../../src/agents/manual.ts';

test('the page on agents is current', () => expect(agentsManual()).toMatchFileSnapshot('../../docs/agents.md'));
