import '../topics/index.js';
