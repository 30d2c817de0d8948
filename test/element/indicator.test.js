// The topics share one browser. To run one alone: node --test test/element/rows.js

import './status.js';
import './rows.js';
import './decisions.js';
import './layout.js';
