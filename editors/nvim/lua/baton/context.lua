-- What the context holds: the meter, compactions and pins.
local ask = require("baton.ask")
local chat = require("baton.chat")
local session = require("baton.session")
local state = require("baton.state")
local styled = require("baton.styled")

local M = {}

function M.show_usage()
	chat.open()
	session.ensure()
	local usage = assert(state.usage)
	local lines = { usage.label }
	for _, part in ipairs(usage.breakdown) do
		table.insert(lines, ("%9d  %s"):format(part.tokens, part.name))
	end
	chat.say(table.concat(lines, "\n"))
end

---@param prompt string
---@return integer entry
local function choose_compaction(prompt)
	return ask.select(vim.fn.reverse(session.call("compactions").compactions), {
		prompt = prompt,
		none = "This session has no compactions yet.",
		describe = function(each)
			return styled.dotted(each.detail, each.label, each.shortSummary)
		end,
	}).entry
end

function M.open_compaction()
	session.call("open", { entry = choose_compaction("Open which compaction?") })
end

---@param pick? boolean Otherwise the two newest are compared.
function M.compare_compactions(pick)
	local params = {}
	if pick then
		params.entry = choose_compaction("Compare which compaction?")
		params.against = choose_compaction("With which?")
	end
	session.call("diff", params)
end

---@param text string If it is empty, the user is asked.
function M.pin(text)
	session.call("pin", { text = ask.text(text, { prompt = "Keep word for word: " }) })
end

function M.unpin()
	local pin = ask.select(session.call("pins").pins, {
		prompt = "Remove which pin?",
		none = "Nothing is pinned.",
		describe = function(each)
			return each.text
		end,
	})
	session.tell("unpin", { entry = pin.entry })
end

return M
