import { chooseBrowser } from '../support/suite.js';

chooseBrowser('chromium');
await import('./index.js');
