import { chooseFirefox } from '../support/suite.js';

chooseFirefox();
await import('../topics/index.js');
