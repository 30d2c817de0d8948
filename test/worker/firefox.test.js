import { chooseBrowser } from '../support/suite.js';

chooseBrowser('firefox');
await import('./index.js');
