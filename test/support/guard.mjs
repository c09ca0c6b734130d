import { keepToLoopback } from '../../dist/demo/loopback.js';

keepToLoopback();
