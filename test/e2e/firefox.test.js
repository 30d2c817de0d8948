// Firefox is slow to start, so one serves the `inBoth` tests of every topic.

import { chooseFirefox } from '../support/suite.js';

chooseFirefox();

const TOPICS =
  'accounts answers bodies config dependencies hooks lanes limits manager messages outcomes pull restarts storage timing tokens upgrade writes';
for (const name of TOPICS.split(' ')) await import(`./${name}.test.js`);
