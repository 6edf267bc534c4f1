---@meta
-- The shapes of the server's messages, for the Lua language server. docs/protocol.md describes them.

---@class baton.Action A button on a notice or an error.
---@field label string
---@field prompt? string
---@field command? string
---@field argument? table
---@field screen? string
---@field agent? string The agent to go on with. Only the plugin's own buttons have it.

---@class baton.Failure
---@field code? integer
---@field message? string It is missing if the user has been told already.
---@field level? baton.Level By default it is shown as an error.
---@field data? {actions?: baton.Action[]}

---@class baton.Result What a command or a slash command returns.
---@field status "done"|"preview"|"discarded"|"cancelled"
---@field message string
---@field session? string
---@field screen? string

---@class baton.View
---@field session string
---@field updates table[]
---@field before? integer

---@class baton.Prompt A prompt that the server has stored.
---@field entry integer
---@field text string
---@field attachments? string[] Their labels.

---@class baton.SessionState
---@field state? "idle"|"replying"|"compacting"
---@field title? string
---@field agent? string
---@field model? string
---@field mode? string
---@field waiting? baton.Prompt[]
---@field paused? string
---@field readOnly? boolean

---@class baton.Usage
---@field used integer
---@field threshold integer
---@field label string
---@field spent string
---@field quota string
---@field breakdown {name: string, tokens: integer}[]

---@class baton.Agent
---@field name string
---@field title string
---@field ready boolean
---@field found boolean
---@field current boolean
---@field detail string
---@field install string

---@class baton.Plugin
---@field agent string
---@field title string
---@field found boolean
---@field state "absent"|"installed"|"outdated"

---@class baton.FileDiff
---@field path string
---@field oldText string
---@field newText string

---@alias baton.OptionKind "allow_once"|"allow_always"|"reject_once"|"reject_always"

---@class baton.Option
---@field optionId string
---@field name string
---@field kind baton.OptionKind|"answer"
---@field respond? fun(): table? For an inquiry: gives the response, or nothing if it is not whole yet.
---@field key? string The key after <LocalLeader> that the plugin gives it.

---@class baton.Question
---@field sessionId string
---@field toolCall {toolCallId: string, title: string, kind: string, detail: string, diff?: baton.FileDiff}
---@field options baton.Option[]
---@field heading? string In place of the words that ask for approval.
---@field reply? fun(result: table) Added by the plugin.
---@field shown? number When the plugin showed it.
---@field unseen? boolean The user had scrolled up when it appeared.

---@class baton.Inquiry
---@field sessionId string
---@field toolCallId string
---@field text string
---@field detail string
---@field choices {label: string, detail: string}[]
---@field several boolean
---@field takesText boolean

---@class baton.Selection
---@field text string
---@field startLine integer
---@field endLine integer
