import { chooseBrowser } from '../support/suite.js';

chooseBrowser('chromium');
await import('../topics/index.js');
